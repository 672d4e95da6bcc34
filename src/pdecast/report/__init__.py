"""The report: tables and figures drawn from result files. It computes no metric."""
