"""The claims of the two studies and our own, each with a verdict from the result files."""
