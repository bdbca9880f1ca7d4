"""What a feature is called, and where it comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    """One column of what a selector chooses among.

    Attributes
    ----------
    name : str
    columns : tuple of int, optional
        The input columns that it is computed from. None if it may depend on any.
    channel : int, optional
        The one channel of a signal or an image that it reads.
    band : (float, float), optional
        The frequencies of a signal that it covers, as shares of the Nyquist frequency.
    interval : (float, float), optional
        The stretch of a signal that it covers, in samples.
    """

    name: str
    columns: tuple[int, ...] | None = None
    channel: int | None = None
    band: tuple[float, float] | None = None
    interval: tuple[float, float] | None = None
