"""From a trajectory as its file has it to frames as forecasters take them."""
