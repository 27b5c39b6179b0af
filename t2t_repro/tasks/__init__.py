"""What a model is for: translation, and section 6.3's parsing."""
