"""Windows around the annotated beats of WFDB records."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, unknown
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import reading
from evosift_plugins.datasets.paths import natural

RR_NAMES = (
    "rr_previous",
    "rr_next",
    "rr_local",
    "rr_previous_to_local",
    "rr_next_to_local",
    "rr_previous_to_median",
    "rr_next_to_median",
)

# WFDB's codes for a QRS complex, and the flutter wave, which stands in for one.
_BEATS = list("NLRBAaJSVrFejnE/fQ?!")
_LOCAL_INTERVALS = 10  # de Chazal et al. 2004
_MILLIVOLTS = {"V": 1e3, "mV": 1.0, "uV": 1e-3}


@dataclass(frozen=True)
class Lead:
    """A channel's name, its sampling rate, and its ADC units for one millivolt and for none."""

    name: str
    rate: float
    gain: float
    zero: float


@dataclass(frozen=True, eq=False)
class Beats:
    """The chosen annotations of one record. `whole` is False where a window passes an edge or a gap."""

    windows: NDArray[np.float64]
    rr: NDArray[np.float64]
    symbols: NDArray[np.str_]
    samples: NDArray[np.int64]
    whole: NDArray[np.bool_]


def find_records(path: Path, annotator: str) -> dict[str, Path]:
    """Return the headers of the annotated records in a folder, or of the record that has the file `path`."""
    headers = path.glob("*.hea") if path.is_dir() else [path.with_suffix(".hea")]
    found = {
        header.stem: header
        for header in sorted(headers, key=natural)
        if not header.name.startswith(".") and header.with_suffix(f".{annotator}").is_file()
    }
    if not found:
        raise InputError(
            f"{path} holds no WFDB record with both a .hea and a .{annotator} file: give the folder of the "
            "records, or name their annotation files' extension with dataset.annotator."
        )
    return found


def leads_of(header: Path) -> dict[str, Lead]:
    """Return the channels of a record by name. One without a name goes by its position."""
    import wfdb

    with reading(header, "a WFDB header", "replace the file"):
        source = wfdb.read_channel_header(header)
        leads = [
            Lead(s.name or str(i), source.fs, s.adc_gain / _MILLIVOLTS.get(s.units, 1.0), s.baseline)
            for i, s in enumerate(source.signals if source else ())
        ]
    return {lead.name: lead for lead in leads}


def choose_lead(headers: dict[str, Path], name: str | None) -> tuple[Lead, dict[str, Path]]:
    """Return a lead as the first record that has it stores it, and all the records that have it."""
    leads = {record: leads_of(header) for record, header in headers.items()}
    counts = Counter(lead for record in leads.values() for lead in record)
    if name is None:
        name = "MLII" if "MLII" in counts or not counts else counts.most_common(1)[0][0]
    if name not in counts:
        raise unknown("lead", name, counts)
    having = {record: header for record, header in headers.items() if name in leads[record]}
    return leads[next(iter(having))][name], having


def read_beats(headers: Collection[Path], annotator: str, lead: Lead, length: int, wanted: list[str]) -> list[Beats]:
    """From each record, cut `length` samples in the units of `lead` around each annotation whose symbol is `wanted`."""
    import wfdb

    marks = {}
    for header in headers:
        with reading(header, "a WFDB record", "replace its files"):
            check_size(f"Record {header.stem}", (wfdb.read_header(header).n_frames or 0,), "split it")
            marks[header] = wfdb.read_annotations(header.with_suffix(f".{annotator}"))
    n_beats = sum(int(np.isin(own.symbol, wanted).sum()) for own in marks.values())
    check_size("The beats", (n_beats, length), "use fewer records, or a smaller dataset.length")
    return [_cut(header, own, lead, length, wanted) for header, own in marks.items()]


def _cut(header: Path, marks: Any, lead: Lead, length: int, wanted: list[str]) -> Beats:
    import wfdb

    leads = leads_of(header)
    if lead.name not in leads:
        raise InputError(f"Record {header.stem} has no lead {lead.name}, only {', '.join(leads)}: leave it out.")
    own = leads[lead.name]
    if own.rate != lead.rate:
        raise InputError(
            f"Record {header.stem} is sampled at {own.rate:g} Hz, not at {lead.rate:g} Hz like the others: "
            "resample it or leave it out."
        )
    with reading(header, "a WFDB record", "replace its files"):
        channel = list(leads).index(lead.name)
        record = wfdb.read_record(header, layout="uniform", channels=[channel], kind="digital")
    signal = np.ma.filled(record.signals.values[:, 0].astype(np.float64), np.nan)
    signal = (signal - own.zero) * (lead.gain / own.gain) + lead.zero
    symbols = np.array(marks.symbol, dtype=str)
    # Annotations may count time on a finer clock than the signal.
    samples = np.rint(marks.sample * (own.rate / (marks.fs or own.rate))).astype(np.int64)
    chosen = np.isin(symbols, wanted)
    starts = samples[chosen] - length // 2
    windows = signal.take(starts[:, None] + np.arange(length), mode="clip")
    whole = (starts >= 0) & (starts + length <= len(signal)) & ~np.isnan(windows).any(axis=1)
    rr = rr_features(samples[chosen] / own.rate, samples[np.isin(symbols, _BEATS)] / own.rate)
    return Beats(windows, rr, symbols[chosen], samples[chosen], whole)


def rr_features(times: NDArray[np.float64], beat_times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the columns `RR_NAMES` at `times`, from nothing but the times of a record's beats."""
    beats = np.unique(beat_times)
    if len(beats) < 2:
        return np.full((len(times), len(RR_NAMES)), np.nan)
    last = len(beats) - 1
    median = np.median(np.diff(beats))
    before, after = np.searchsorted(beats, times) - 1, np.searchsorted(beats, times, side="right")
    centre = np.minimum(before + 1, last)
    low, high = np.maximum(centre - _LOCAL_INTERVALS // 2, 0), np.minimum(centre + _LOCAL_INTERVALS // 2, last)
    local = (beats[high] - beats[low]) / (high - low)
    previous = np.where(before >= 0, times - beats[before], local)
    following = np.where(after <= last, beats[np.minimum(after, last)] - times, local)
    ratios = [previous / local, following / local, previous / median, following / median]
    return np.column_stack([previous, following, local, *ratios])
