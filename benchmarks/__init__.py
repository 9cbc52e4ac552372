"""Speed, memory and accuracy measurements; see docs/benchmarks.md."""
