"""Section 5 of the paper: devices, loss, optimizer, schedule and the loop."""
