"""Section 5.2: the devices of one machine, the workers of several, and their precision."""
