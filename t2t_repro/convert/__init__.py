"""Finding a model by its path, and other toolkits' models and data, in and out."""
