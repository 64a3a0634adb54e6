"""Reading the files that benchmarks take."""
