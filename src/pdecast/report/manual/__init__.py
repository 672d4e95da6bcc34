"""The manual's result tables, made from the files in results/reference."""
