"""Models that run without this package: SavedModel and CTranslate2."""
