"""What training writes and evaluates as it goes."""
