"""Heartbeats of the MIT-BIH Arrhythmia Database, or of any annotated WFDB folder."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from evosift import Dataset, InputError, Layout, NewRows, Range, unknown
from evosift_plugins.datasets.formats.records import RR_NAMES, Beats, Lead, choose_lead, find_records, read_beats
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.paths import PathLike, existing
from evosift_plugins.datasets.sources import download
from evosift_plugins.datasets.sources.beat_context import CONTEXT_NAMES, context_features
from evosift_plugins.datasets.sources.feature_names import sample_names

# ANSI/AAMI EC57. MIT-BIH itself uses none of B, n, r and ?.
_AAMI = {"N": "NLRejB", "S": "AaJSn", "V": "VEr", "F": "F", "Q": "/fQ?"}
_AAMI_CLASS = {symbol: label for label, symbols in _AAMI.items() for symbol in symbols}
_THESIS_CLASS = {symbol: symbol for symbol in "aEFfLN/xRV!"}
_THESIS_BEATS_PER_CLASS = 100
_QRS_SYMBOLS = [*_AAMI_CLASS, "!"]  # A flutter wave stands in for a QRS complex.
# de Chazal et al. 2004, sets DS1 and DS2.
_TRAIN = "101 106 108 109 112 114 115 116 118 119 122 124 201 203 205 207 208 209 215 220 223 230"
_TEST = "100 103 105 111 113 117 121 123 200 202 210 212 213 214 219 221 222 228 231 232 233 234"


def mitbih(
    *,
    path: PathLike | None = None,
    subset: Literal["all", "thesis", "interpatient"] = "all",
    classes: Sequence[str] | str | None = None,
    rr: bool = False,
    context: bool = False,
    baseline: Literal["keep", "median"] = "keep",
    pick: Literal["random", "first"] = "random",
    seed: Annotated[int, Range(0)] = 0,
    lead: str | int | None = None,
    annotator: str = "atr",
    length: Annotated[int, Range(2, 1024)] = 256,
) -> Dataset:
    """Heartbeats of the MIT-BIH Arrhythmia Database or another WFDB folder, grouped by patient.

    Parameters
    ----------
    path : path, optional
        A folder of records. Without it, MIT-BIH is downloaded into the user's cache.
    subset : {"all", "thesis", "interpatient"}
        Every beat by AAMI class; 100 beats of each of 11 types; or de Chazal's training and test records.
    classes : list of str, optional
        The classes to keep, such as `["N", "S", "V"]`.
    rr : bool
        Add seven side columns of RR intervals.
    context : bool
        Add seven side columns that suit new patients: logs of RR intervals, and likeness to the record's median beat.
    baseline : {"keep", "median"}
        "median" subtracts from each window its median.
    pick, seed
        Whether the thesis subset takes "random" beats of each type, by that seed, or the "first".
    lead : str, optional
        By default MLII or, if no record has it, the lead that most records have.
    annotator : str
        The extension of the annotation files.
    length : int
        Samples in a window, which is centred on the annotation.

    Notes
    -----
    A beat is a window of one lead, centred on its annotation, in raw ADC units. Records without the lead (102 and 104)
    and beats whose window passes an edge or a gap are left out.

    - "all": the 105,037 beats, in the AAMI classes N, S, V, F and Q. They are grouped by patient, with records 201 and
      202 as one, and scored by balanced accuracy.
    - "interpatient": the same, from the 22 training and 22 test records of de Chazal, O'Dwyer and Reilly (2004). Their
      split has the patient of 201 and 202 on both sides.
    - "thesis": 100 beats of each of the types `a E F f L N / x R V !`, scored by accuracy. Some types come from one
      patient, so patients overlap between training and test rows, and the score says nothing about new ones.

    Side columns bypass the extractor.

    The RR columns are the previous interval, the next, and the mean of the ten around the beat, in seconds; then the
    previous and the next divided by that mean, and by the record's median. They use the times of beats, never their
    types.

    The columns of `context` are these:

    - `log_rr_previous`, `log_rr_next`: the log of the interval before and after the beat, in seconds.
    - `log_rr_minute`, `log_rr_record`: the log of the mean of the 70 intervals around it, and of all in the record
      (after Llamedo and Martínez 2011).
    - `unlikeness_qrs`, `unlikeness_p_wave`, `unlikeness_window`: log(1.001 - r), for the correlation r with the
      record's median beat: within 0.1 s of the annotation, from 0.25 to 0.07 s before it, and over the window.

    Context is taken from all of a record's beats, whatever their types and `classes`. So it needs the whole record, in
    `task=apply` too, and a window of at least 0.5 s.

    In another WFDB folder each record counts as one patient. All records need one sampling rate, and are converted to
    the ADC units of the first.

    The data are the MIT-BIH Arrhythmia Database 1.0.0 (Moody and Mark 2001), from PhysioNet, DOI 10.13026/C2F305, under
    the licence ODC-By 1.0. The download (90 MB) goes into the folder `evosift` of the user's cache, and is checked
    against SHA-256 digests on every use.
    """
    class_of = _chosen_classes(_THESIS_CLASS if subset == "thesis" else _AAMI_CLASS, classes)
    headers = find_records(download.fetch_mitdb() if path is None else existing(path), annotator)
    if subset == "interpatient":
        needed = _TRAIN.split() + _TEST.split()
        headers = {name: header for name, header in headers.items() if name in needed}
        if absent := [name for name in needed if name not in headers]:
            raise InputError(
                f"subset=interpatient needs the MIT-BIH records {listed(absent)}, which {path} lacks: "
                "add them, or use subset=all."
            )
    channel, having = choose_lead(headers, None if lead is None else str(lead))
    side_names = (RR_NAMES if rr else ()) + (CONTEXT_NAMES if context else ())
    parts = read_beats(having.values(), annotator, channel, length, _symbols_to_read(class_of, side_names))
    records = np.repeat(list(having), [len(part.symbols) for part in parts])
    y = _labels(parts, class_of)
    is_wanted = _is_among(parts, class_of)
    rows = np.flatnonzero(is_wanted & np.concatenate([part.whole for part in parts]))
    if not len(rows):
        raise InputError(f"{path} has no beat of the classes {listed(sorted(set(class_of.values())))}: choose others.")

    notes = [f"Beats are {length} samples of lead {channel.name} at {channel.rate:g} Hz."]
    if lacking := [name for name in headers if name not in having]:
        notes.append(f"Left out {counted(len(lacking), 'record')} without that lead: {listed(lacking)}.")
    if n_cut_short := int(is_wanted.sum()) - len(rows):
        notes.append(f"Left out {counted(n_cut_short, 'beat')} too near a record's edge or a gap.")
    if subset == "thesis":
        rows = _sample_per_class(rows, y, sorted(class_of), np.random.default_rng(seed) if pick == "random" else None)
        notes.append(
            "This subset is beat-wise: its patients overlap between training and test rows, so its "
            "score says nothing about new patients."
        )
    elif subset == "interpatient":
        notes.append("Records 201 and 202 are one person, whom de Chazal's split puts on both sides.")
    elif {"201", "202"} <= set(having):
        notes.append("Each record counts as one patient, except that 201 and 202 are one person.")
    else:
        notes.append("Each record counts as one patient.")

    records = records[rows]
    return Dataset(
        X=_features(parts, rows, baseline, side_names, channel.rate),
        y=y[rows],
        feature_names=sample_names((length,)) + side_names,
        groups=None if subset == "thesis" else _patients(records),
        ids=_ids(having, parts)[rows],
        kind="signals",
        sample_shape=(length,),
        rate=channel.rate,
        scoring="accuracy" if subset == "thesis" else "balanced_accuracy",
        test_mask=np.isin(records, _TEST.split()) if subset == "interpatient" else None,
        n_side_columns=len(side_names),
        target_name="beat type" if subset == "thesis" else "AAMI class",
        notes=tuple(notes),
        reading={"lead": asdict(channel), "baseline": baseline, "thesis": subset == "thesis"},
    )


def read_heartbeats(
    layout: Layout, /, *, path: PathLike, lead: str | int | None = None, annotator: str = "atr"
) -> NewRows:
    """Read every annotated beat of a WFDB folder or record, whatever its type.

    Beats are called `record:sample`. A window that passes an edge of its record repeats the edge's value.

    Parameters
    ----------
    path : path
        A folder of records, or one record.
    lead : str, optional
        By default the lead of the training beats.
    annotator : str
        The extension of the annotation files, which mark the beats.
    """
    channel = Lead(**layout.reading["lead"] | ({} if lead is None else {"name": str(lead)}))
    class_of = _THESIS_CLASS if layout.reading["thesis"] else _AAMI_CLASS
    headers = find_records(existing(path), annotator)
    length = len(layout.feature_names) - layout.n_side_columns
    side_names, wanted = layout.feature_names[length:], _AAMI_CLASS | class_of
    parts = read_beats(headers.values(), annotator, channel, length, _symbols_to_read(wanted, side_names))
    rows = np.flatnonzero(_is_among(parts, wanted))
    if not len(rows):
        raise InputError(f"The .{annotator} files in {path} mark no beats: name others with dataset.annotator.")
    records = np.repeat(list(headers), [len(part.symbols) for part in parts])[rows]
    X = _features(parts, rows, layout.reading["baseline"], side_names, channel.rate)
    return NewRows(X, _ids(headers, parts)[rows], _labels(parts, class_of)[rows], groups=_patients(records))


def _ids(records: Iterable[str], parts: list[Beats]) -> NDArray[Any]:
    """Call each beat by its record and its sample."""
    return np.array([f"{name}:{sample}" for name, part in zip(records, parts, strict=True) for sample in part.samples])


def _patients(records: NDArray[Any]) -> NDArray[Any]:
    return np.where(records == "202", "201", records)


def _symbols_to_read(wanted: dict[str, str], side_names: tuple[str, ...]) -> list[str]:
    """A beat's context is of all its record's beats: to leave some out by their type would use the labels."""
    return [*wanted, *_QRS_SYMBOLS] if CONTEXT_NAMES[0] in side_names else list(wanted)


def _is_among(parts: list[Beats], wanted: dict[str, str]) -> NDArray[np.bool_]:
    return np.concatenate([np.isin(part.symbols, list(wanted)) for part in parts])


def _chosen_classes(class_of: dict[str, str], classes: Sequence[str] | str | None) -> dict[str, str]:
    if classes is None:
        return class_of
    names = list(classes.replace(",", "").replace(" ", "") if isinstance(classes, str) else classes)
    for name in names:
        if name not in class_of.values():
            raise unknown("class of beats", name, dict.fromkeys(class_of.values()))
    if len(set(names)) < 2:
        raise InputError(f"classes={classes!r} leaves nothing to tell apart: name two classes or more.")
    return {symbol: label for symbol, label in class_of.items() if label in names}


def _labels(parts: list[Beats], class_of: dict[str, str]) -> NDArray[np.str_]:
    return np.array([class_of.get(symbol, symbol) for part in parts for symbol in part.symbols.tolist()], dtype=str)


def _features(
    parts: list[Beats], rows: NDArray[np.intp], baseline: str, side_names: tuple[str, ...], rate: float
) -> NDArray[np.float64]:
    """Stack the sorted `rows` a record at a time, which keeps the copies small."""
    length = parts[0].windows.shape[1]
    X = np.empty((len(rows), length + len(side_names)))
    first = 0
    for part in parts:
        stretch = slice(*np.searchsorted(rows, [first, first + len(part.symbols)]))
        own = rows[stretch] - first
        windows = part.windows[own]
        X[stretch, :length] = windows - np.median(windows, axis=1, keepdims=True) if baseline == "median" else windows
        if RR_NAMES[0] in side_names:
            X[stretch, length : length + len(RR_NAMES)] = part.rr[own]
        if CONTEXT_NAMES[0] in side_names:
            X[stretch, -len(CONTEXT_NAMES) :] = context_features(part, np.isin(part.symbols, _QRS_SYMBOLS), rate)[own]
        first += len(part.symbols)
    return X


def _sample_per_class(
    rows: NDArray[np.intp], y: NDArray[Any], labels: list[str], rng: np.random.Generator | None
) -> NDArray[np.intp]:
    taken = []
    for label in labels:
        own = rows[y[rows] == label]
        if len(own) < _THESIS_BEATS_PER_CLASS:
            raise InputError(
                f"subset=thesis needs {_THESIS_BEATS_PER_CLASS} beats of type {label!r}, not {len(own)}: "
                "give all the MIT-BIH records, or use subset=all."
            )
        taken.append((own if rng is None else rng.permutation(own))[:_THESIS_BEATS_PER_CLASS])
    return np.sort(np.concatenate(taken))
