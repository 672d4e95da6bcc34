"""Writing results so that neither a crash nor a rerun destroys one."""
