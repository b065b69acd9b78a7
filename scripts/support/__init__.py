"""Code that the benchmarks and the checks share."""
