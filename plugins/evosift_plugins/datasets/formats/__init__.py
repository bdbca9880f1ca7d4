"""From a file's bytes to its cells: a reader for each format."""
