"""What the pixels of an image and the samples of a heartbeat are called."""


def pixel_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Name the pixels of an image by row, column and colour, in C order."""
    colours = ("_red", "_green", "_blue") if len(shape) == 3 else ("",)
    return tuple(f"pixel_{r}_{c}{colour}" for r in range(shape[0]) for c in range(shape[1]) for colour in colours)


def sample_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    """Name the samples of a signal with one channel."""
    return tuple(f"t{time}" for time in range(shape[0]))
