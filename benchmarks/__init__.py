"""Speed measured side by side with other toolkits. docs/benchmarks.md has the figures."""
