"""The Transformer of "Attention Is All You Need", on TensorFlow and Keras 3."""

__version__ = "0.1.0"
