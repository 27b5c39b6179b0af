"""An application's strings. Libraries would write each file anew, so values change in place."""
