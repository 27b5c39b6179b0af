"""Lines, sentence pairs and vocabularies. Nothing here imports TensorFlow."""
