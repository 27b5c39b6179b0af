"""From flags to the settings of a new, resumed or fine-tuned run. It needs no TensorFlow."""
