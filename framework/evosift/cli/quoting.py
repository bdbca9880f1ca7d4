"""Values as people type them, put into Hydra's grammar. docs/command-line.md has examples.

After `-m`, a comma separates the values of a sweep, except within brackets or quotes. In a path or a column name, a
comma before a space stays too, and so does one in the name of a file that exists.
"""

import os
import re
import shlex
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

_PATH = re.compile(r"(.*[._])?(path|dir|folder)|run")
_COLUMN = re.compile(r"dataset\.(target|groups)")
_COLUMNS = re.compile(r"dataset\.(ignore|text|keep)|selector\.include")
_POSITION = re.compile(r"0|-?[1-9]\d*")
_SWEEP_FUNCTION = re.compile(r"(choice|range|interval|glob|sort|shuffle|tag|int|float)\(.*\)", re.DOTALL)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_FOR_DOUBLE_QUOTES = re.compile(r"""(?=.*')[^"$`\\!]*""")
_TOKEN = re.compile(rf"(?:^|(?<=[,\[(:]))\s*(?:{_QUOTED})\s*(?=$|[,\])}}])|\\,|.", re.DOTALL)


def key_of(override: str) -> str:
    """Return the key of `key=value`, without Hydra's plus signs."""
    return override.lstrip("+").partition("=")[0]


def pair_of(override: str) -> tuple[str, str]:
    return key_of(override), override.partition("=")[2]


def one_value(key: str, text: str) -> str:
    """Return what makes Hydra read `text` as the user meant it."""
    parsed = _parse(text)
    if text == "null" or (parsed is not None and re.fullmatch(_QUOTED, text, re.DOTALL)):
        return text
    if _PATH.fullmatch(key):
        return quote(os.path.expanduser(text))  # noqa: PTH111
    if _is_list(key, text):
        items = [item.strip() for item in _split(text[1:-1])]
        item_key = "dataset.target" if _COLUMNS.fullmatch(key) else ""
        return f"[{','.join(one_value(item_key, _unescaped(item_key, item)) for item in items if item)}]"
    if _COLUMN.fullmatch(key) or _COLUMNS.fullmatch(key):
        return text if _POSITION.fullmatch(text) else quote(text)
    if parsed is None or parsed.is_sweep_override() or not text.strip():
        return quote(text)
    return text


def swept_values(key: str, text: str) -> list[str]:
    """Return each value that a sweep gives to `key`. A function such as `range(1,5)` stays one value."""
    if _SWEEP_FUNCTION.fullmatch(text) and (parsed := _parse(text)) is not None and parsed.is_sweep_override():
        return [text]
    parts = _split(text)
    if not all(parts):
        return [one_value(key, text)]
    if _PATH.fullmatch(key) or _COLUMN.fullmatch(key) or _COLUMNS.fullmatch(key):
        parts = _rejoin(parts, are_paths=bool(_PATH.fullmatch(key)))
    return [one_value(key, _unescaped(key, part)) for part in parts]


def is_sweep(values: list[str]) -> bool:
    return len(values) > 1 or bool(_SWEEP_FUNCTION.fullmatch(values[0]))


def expanded(values: list[str]) -> list[str]:
    """Return the values of a sweep, with functions such as `range` spelt out where they can be."""
    parsed = _parse(",".join(values))
    if parsed is None or not parsed.is_discrete_sweep() or "glob(" in values[0]:
        return values
    return list(parsed.sweep_string_iterator())


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def unquoted(value: str) -> str:
    """Return a value without Hydra's quotes around it, or its escapes."""
    parsed = _parse(value) if re.fullmatch(_QUOTED, value, re.DOTALL) or "\\" in value else None
    return value if parsed is None else str(parsed.value())


def as_typed(key: str, value: str) -> str:
    """Return a value without the quotes that `one_value` would put back."""
    bare = re.sub(_QUOTED, lambda match: unquoted(match[0]), value)
    return bare if swept_values(key, bare) == [value] else value


def shell_line(words: Iterable[str]) -> str:
    """Join words for a shell. Double quotes, where they are safe, keep an apostrophe readable."""
    return " ".join(f'"{word}"' if _FOR_DOUBLE_QUOTES.fullmatch(word) else shlex.quote(word) for word in words)


def _parse(text: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([f"key={text}"])[0]
    except HydraException:
        return None


def _split(text: str) -> list[str]:
    """Split at the commas that are not escaped, quoted or within brackets."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth = max(depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")), 0)
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def _rejoin(parts: list[str], *, are_paths: bool) -> list[str]:
    """Undo splits within a name: at a comma before a space, or at one that is part of an existing path."""
    names = []
    while parts:
        ends = [end for end in range(1, len(parts) + 1) if end == len(parts) or not parts[end].startswith(" ")]
        existing = [end for end in ends if are_paths and os.path.exists(os.path.expanduser(",".join(parts[:end])))]  # noqa: PTH110, PTH111
        end = max(existing, default=ends[0])
        names.append(",".join(parts[:end]))
        parts = parts[end:]
    return names


def _is_list(key: str, text: str) -> bool:
    return text.startswith("[") and text.endswith("]") and not (_PATH.fullmatch(key) or _COLUMN.fullmatch(key))


def _unescaped(key: str, text: str) -> str:
    """Make escaped commas plain. A list keeps its escapes until it has been split into its items."""
    return text if _is_list(key, text) else text.replace("\\,", ",")
