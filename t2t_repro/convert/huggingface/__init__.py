"""transformers' MarianMT and T5, in and out."""
