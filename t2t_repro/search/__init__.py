"""Section 6.1: beam search, and beyond the paper sampling, constraints and ensembles."""
