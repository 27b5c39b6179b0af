"""Putting a trained model to work: the one Translator, its checks and repairs, and its engines."""
