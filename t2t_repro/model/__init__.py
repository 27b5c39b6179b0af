"""Section 3 of the paper, as Keras layers."""
