"""Section 6.3: all that only a parser needs."""
