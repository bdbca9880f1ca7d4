"""What compiled loops are built from: vector primitives, and compiling with a cache."""
