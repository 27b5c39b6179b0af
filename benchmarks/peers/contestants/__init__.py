"""Programs that each run in a process, and most in an environment, of their own."""
