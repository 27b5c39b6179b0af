"""The commands: each parses its flags, calls the library, and reports."""

import gc

# Modules stay for good. At the default of 700, searching them for garbage takes a tenth of a start.
gc.set_threshold(50_000)
