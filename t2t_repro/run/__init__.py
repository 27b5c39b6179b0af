"""The run directory: settings, checkpoints, averaging. Nothing here imports TensorFlow."""
