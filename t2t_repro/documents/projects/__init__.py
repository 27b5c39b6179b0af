"""Folders that are translated again and again, while people correct the results."""
