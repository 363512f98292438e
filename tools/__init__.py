"""Benchmarks, fuzzers and measurements. None of it is installed."""
