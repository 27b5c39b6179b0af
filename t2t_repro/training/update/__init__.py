"""Sections 5.3 and 5.4: one update, with its loss, gradient, optimizer and learning rate."""
