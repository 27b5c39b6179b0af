"""From a corpus to batches: problems, records on disk, length buckets."""
