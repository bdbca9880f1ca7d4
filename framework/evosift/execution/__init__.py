"""Running work: seeds, threads and workers, files and checkpoints."""
