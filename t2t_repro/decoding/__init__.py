"""Beam search, and the way from text to ids and back."""
