"""Translation memories: past translations that are used as they are, or that steer the search."""
