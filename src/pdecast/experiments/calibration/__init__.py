"""Whether the error that `auto` expects, and the verdict of `explain`, can be trusted."""
