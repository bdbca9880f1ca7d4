"""From cells as people type them to numbers and categories."""

import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# "None" and "Na" are absent on purpose: they are ordinary categories.
MISSING = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>")

_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
# A number with a unit, a currency, brackets or a comparison around it.
_DECORATED = re.compile(r"[^\w]{0,3}\d+([., ]\d{3})*([.,]\d+)?\s?[^\d]{0,8}")
_TRUTH = {"true": 1.0, "false": 0.0}
_FEW_CATEGORIES = 12
_FEW_UNITS = 8
_SHORT_WORDS = frozenset({"no", "ok", "up", "on", "in", "go", "hi", "lo", "ja", "si", "sí"})
_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})


def as_cells(series: Any) -> NDArray[Any]:
    """Return a pandas column as numbers, or as text in which equal cells share one string."""
    if series.dtype.kind in "fiub" and isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.kind in "fiu":
        return series.to_numpy(np.float64, na_value=np.nan)
    codes, words = (series.astype(str).where(series.notna()) if series.dtype != "str" else series).factorize()
    return np.append(words.to_numpy(object), np.nan)[codes]


def tidy(cell: object) -> str:
    """Return a cell as text without stray spaces. A whole number has no decimals."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell)
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def number(text: str, decimal: str | None) -> float | None:
    """Return the number in tidy `text`. If the decimal mark is unknown, 1,234 is none."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    mark = decimal or decimal_mark([text]) or ("" if "," in text else ".")
    if mark and _NUMBER[mark].fullmatch(text):
        return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return None


def is_number(text: str) -> bool:
    """Tell whether tidy `text` is a number under either decimal mark."""
    return number(text, ".") is not None or number(text, ",") is not None


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the mark under which more of the texts are numbers, if there is one."""
    lead = sum(bool(_NUMBER["."].fullmatch(text)) - bool(_NUMBER[","].fullmatch(text)) for text in texts)
    return "." if lead > 0 else "," if lead < 0 else None


class Distinct(NamedTuple):
    """A column's different cells, how many rows hold each, and which each row holds: -1 for an empty one."""

    cells: NDArray[Any]
    counts: NDArray[np.intp]
    codes: NDArray[np.intp]


def distinct(column: NDArray[Any]) -> Distinct:
    """Find the different cells of a column, so that each is read once."""
    import pandas as pd

    codes, cells = pd.factorize(column)
    return Distinct(cells, np.bincount(codes + 1)[1:], codes)


@dataclass(frozen=True, eq=False)
class Text:
    """A column of categories: its sorted words, each row's word or -1, and the spellings that were replaced."""

    levels: list[str]
    codes: NDArray[np.intp]
    replaced: dict[str, str]

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.codes >= 0

    def strings(self, missing: str = "") -> NDArray[Any]:
        return np.array([*self.levels, missing])[self.codes]

    def objects(self) -> NDArray[np.object_]:
        return np.array([*self.levels, np.nan], dtype=object)[self.codes]


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column's numbers, with NaN for missing cells and for `words`, which it counts."""

    values: NDArray[np.float64]
    words: Counter[str]
    first_word_row: int = 0


def parse_numbers(column: Distinct, decimal: str | None, missing: Collection[str]) -> Parsed:
    """Read what numbers a column holds. True and false are 1 and 0."""
    import pandas as pd

    cells, counts, codes = column
    values = np.full(len(cells) + 1, np.nan)  # The code of an empty cell is -1.
    if decimal == ".":  # Most cells are plain, and pandas reads those far faster.
        values[:-1] = pd.to_numeric(cells, errors="coerce")
    texts = {i: tidy(cells[i]) for i in np.flatnonzero(np.isnan(values[:-1])).tolist()}
    decimal = decimal or decimal_mark(texts.values())
    words: Counter[str] = Counter()
    first_word = 0
    for i, text in texts.items():
        if text in missing:
            continue
        found = cells[i] if isinstance(cells[i], numbers.Number) else number(text, decimal)
        found = _TRUTH.get(text.lower()) if found is None else found
        if found is None:
            first_word = first_word if words else i
            words[text] += int(counts[i])
        else:
            values[i] = found
    return Parsed(without_codes(values, missing)[codes], words, int(np.argmax(codes == first_word)))


def without_codes(values: NDArray[np.float64], missing: Collection[str]) -> NDArray[np.float64]:
    """Blank the numbers, such as -999 or inf, that the user has declared missing."""
    words = [word for word in missing if word not in MISSING]
    found = [float(word) if word.lstrip("-") == "inf" else number(word, ".") for word in words]
    if not (codes := [code for code in found if code is not None]):
        return values
    with np.errstate(over="ignore"):
        rounded = np.array(codes, dtype=np.float32)  # As a file of single precision holds them.
    return np.where(np.isin(values, [*codes, *rounded[np.isfinite(rounded)]]), np.nan, values)


def holds_categories(parsed: Parsed) -> bool:
    """Tell whether a column with words is one of categories, rather than of numbers with stray words."""
    plain = parsed.values[~np.isnan(parsed.values)]
    n_plain = len(np.unique(plain))
    n_rows, n_distinct = len(plain) + parsed.words.total(), n_plain + len(parsed.words)
    decorated = [count for word, count in parsed.words.items() if _DECORATED.fullmatch(word)]
    units = {re.sub(r"[\d., ]", "", word) for word in parsed.words if decorated and _DECORATED.fullmatch(word)}
    if len(units) > max(_FEW_UNITS, len(decorated) / 10):  # Codes such as 974-BDD.
        decorated = []
    if 2 * (len(plain) + sum(decorated)) < n_rows and 2 * (n_plain + len(decorated)) <= n_distinct:
        return True
    # Scales such as 2, 3, 4, "5more" or "1st", "2nd", "3rd".
    common = not n_plain or min(parsed.words.values()) >= max(3, n_rows / 20)
    return n_distinct <= _FEW_CATEGORIES and common and not any(map(is_number, parsed.words))


def parse_words(column: Distinct, missing: Collection[str], known: Iterable[str] = (), *, exact: bool = False) -> Text:
    """Read a column as categories.

    Spellings of one word become the `known` one, if there is just one, or else the commonest, unless `exact` is set.
    """
    texts = [tidy(cell) for cell in column.cells]
    counts: Counter[str] = Counter()
    for text, count in zip(texts, column.counts.tolist(), strict=True):
        counts[text] += count
    known = dict.fromkeys(known)
    folded = {text.lower() for text in (*counts, *known) if text not in missing}
    caseless = folded if folded in _INITIALS else _SHORT_WORDS
    n_known = Counter(_word_key(word, caseless) for word in known)
    spelling = {key: word for word in known if n_known[key := _word_key(word, caseless)] == 1}
    replaced = {}
    for text, _ in counts.most_common():
        if not (exact or text in missing or text in known):
            usual = spelling.setdefault(_word_key(text, caseless), text)
            if usual != text:
                replaced[text] = usual
    words = [None if text in missing else replaced.get(text, text) for text in texts]
    code_of = {word: code for code, word in enumerate(sorted({word for word in words if word is not None}))}
    codes = np.array([*(-1 if word is None else code_of[word] for word in words), -1])
    return Text(list(code_of), codes[column.codes], replaced)


def _word_key(word: str, caseless: Collection[str]) -> str | float:
    word = unicodedata.normalize("NFKC", word).removesuffix(".")
    if len(word) < 16 and _NUMBER["."].fullmatch(word) and word.lstrip("-").replace(".", "").isdigit():
        return float(word)  # A file whose column holds only numbers has lost their spelling.
    # Case tells short codes apart: the genotypes Aa and aa, the beats A and a.
    return word.casefold() if len(word) > 2 or word.lower() in caseless else word
