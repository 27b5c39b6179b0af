"""What the readers of Marian's and transformers' models share."""
