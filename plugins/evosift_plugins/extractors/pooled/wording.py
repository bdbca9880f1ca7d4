"""A pooled feature in an engineer's words: its channel, band, interval and statistic."""

from dataclasses import dataclass

from evosift import Feature
from evosift_plugins.extractors.pooled.dictionary import WHOLE, Entry, Span
from evosift_plugins.extractors.pooled.filters import RECTIFY, SPECTRUM, Filter
from evosift_plugins.extractors.pooled.statistics import Statistic

_STATISTICS = {
    Statistic.MEAN: "mean of {}",
    Statistic.MAXIMUM: "maximum of {}",
    Statistic.MINIMUM: "minimum of {}",
    Statistic.SHARE_ABOVE: "share of {} above percentile {}",
    Statistic.LOG_MEAN_MAGNITUDE: "log mean magnitude of {}",
    Statistic.LOG_RMS: "log RMS of {}",
    Statistic.LOG_DEVIATION: "log standard deviation of {}",
    Statistic.SKEWNESS: "skewness of {}",
    Statistic.LOG_KURTOSIS: "log kurtosis of {}",
}
_ORIENTATIONS = {("high", "low"): "vertical", ("low", "high"): "horizontal", ("high", "high"): "diagonal"}


@dataclass(frozen=True)
class Wording:
    """Describes entries for one shape of data. With unequal lengths, an interval is a share of each signal's own."""

    sides: tuple[int, ...]
    rate: float | None
    lengths_differ: bool

    def feature(self, entry: Entry, channel: int | None, channel_name: str) -> Feature:
        """Name an entry, without commas, since names are read in lists."""
        band, interval, place = None, None, ""
        if len(self.sides) == 2:
            what, place = self._image_filter(entry.filter), self._box(entry)
        elif SPECTRUM in entry.filter:
            line = self._line(entry.region[2:])
            carrier = entry.filter[:-2] if RECTIFY in entry.filter else ()
            what, band = f"spectrum at {self._frequencies(line)}", _band(carrier) or line
            what += f" of the envelope of {self._signal_filter(carrier)}" if carrier else ""
        else:
            what, place, band = self._signal_filter(entry.filter), self._stretch(entry.region[2:]), _band(entry.filter)
            interval = None if self.lengths_differ else _positions(entry.region[2:], self.sides[0])
        name = _STATISTICS[entry.statistic].format(what, entry.percentile) + (f" in {place}" if place else "")
        name = f"{channel_name}: {name}" if channel_name else name
        return Feature(name, channel=channel, band=band, interval=interval)

    def _signal_filter(self, steps: Filter) -> str:
        if band := _band(steps):
            return f"{self._frequencies(band)} ({steps[-1].taps})"
        if not steps:
            return "signal"
        samples = 8 * steps[-1].spacing + 1
        duration = f"{_digits(samples / self.rate)} s" if self.rate else f"{samples} samples"
        return f"pattern {steps[-1].taps} ({duration})"

    def _frequencies(self, band: Span) -> str:
        low, high = (_digits(share * (self.rate or 1) / 2) for share in band)
        return f"{low}-{high} {'Hz' if self.rate else 'cycles/sample'}"

    def _line(self, span: Span) -> Span:
        """Return the outer edges of some bins of the spectrum, as shares of the Nyquist frequency."""
        first, end = _positions(span, self.sides[0] // 2 + 1)
        return max((2 * first - 1) / self.sides[0], 0), min((2 * end - 1) / self.sides[0], 1)

    def _stretch(self, span: Span) -> str:
        if span == WHOLE:
            return ""
        if self.lengths_differ:
            return f"{_digits(100 * span[0])}-{_digits(100 * span[1])}% of its length"
        first, end = _positions(span, self.sides[0])
        return f"{_digits(first / self.rate)}-{_digits(end / self.rate)} s" if self.rate else _run("sample", first, end)

    def _image_filter(self, steps: Filter) -> str:
        if not steps:
            return "image"
        last = steps[-1]
        if last.kind == "pattern":
            return f"pattern {last.taps[:3]}/{last.taps[3:6]}/{last.taps[6:]} ({2 * last.spacing + 1} px)"
        return f"{_ORIENTATIONS[steps[-2].kind, last.kind]} detail ({last.spacing} px {last.taps})"

    def _box(self, entry: Entry) -> str:
        if entry.region == WHOLE + WHOLE:
            return ""
        rows, columns = _positions(entry.region[:2], self.sides[0]), _positions(entry.region[2:], self.sides[1])
        return f"{_run('row', *rows)} x {_run('column', *columns)}"


def _band(steps: Filter) -> Span | None:
    """Return the nominal band of a chain of wavelet steps, as shares of the Nyquist frequency."""
    if not steps or steps[-1].kind == "pattern":
        return None
    position = 0
    for step in steps:  # Below a high-pass step, the halves change places.
        position = 2 * position + ((step.kind == "high") ^ (position % 2))
    return position / 2 ** len(steps), (position + 1) / 2 ** len(steps)


def _positions(span: Span, length: int) -> tuple[int, int]:
    from evosift_plugins.extractors.pooled import kernels

    return kernels.span(*span, length)


def _run(noun: str, first: int, end: int) -> str:
    return f"{noun} {first}" if end == first + 1 else f"{noun}s {first}-{end - 1}"


def _digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
