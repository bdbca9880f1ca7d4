"""A self-contained HTML page. Every string is escaped unless it is `Html`, which only this module makes."""

import base64
import html
import io
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evosift.execution.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 130
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word; text-size-adjust: 100%; -webkit-text-size-adjust: 100% }
h1 { font-size: 1.7rem; line-height: 1.25; margin: 0 0 .3rem }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid #d9dee4 }
h3 { font-size: 1.02rem; margin: 1.4rem 0 .3rem }
p { margin: .6rem 0 }
.answer { font-size: 1.2rem; line-height: 1.45; border-left: .25rem solid #1f5f9e; padding: .2rem 0 .2rem 1rem;
  margin: 1.1rem 0 }
.aside, figcaption, summary { color: #55616e; font-size: .9rem }
.cards, .grid { display: grid; gap: 1rem 1.5rem; margin: 1rem 0; align-items: start }
.cards { grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: .8rem; align-items: stretch }
.grid { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.grid > *, .card { min-width: 0; margin: 0 }
.card { background: #f1f5f9; border-radius: .5rem; padding: .7rem 1rem; font-size: .9rem }
.card b { display: block; font-size: 1.8rem; line-height: 1.3; color: #1f5f9e }
.caution { background: #fff6e5; border-left: .25rem solid #d9822b; padding: .4rem .8rem; margin: .5rem 0 }
.scroll { overflow-x: auto; margin: .8rem 0;
  background: linear-gradient(to left, #fff 1rem, #fff0) right / 2rem 100% no-repeat local,
    linear-gradient(to left, #0003, #0000) right / .7rem 100% no-repeat }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .22rem 1.3rem .22rem 0; border-bottom: 1px solid #e6eaee; vertical-align: top }
th:last-child, td:last-child { padding-right: 0 }
th { border-bottom-color: #8793a0; vertical-align: bottom; line-height: 1.25 }
.number { text-align: right }
td.number { white-space: nowrap }
td.long { overflow-wrap: anywhere; min-width: 11rem }
figure { margin: .8rem 0 }
img { max-width: 100%; height: auto }
pre, code { background: #f1f5f9; border-radius: .3rem; font-size: .88em }
code { padding: .1rem .3rem }
pre { padding: .7rem 1rem; white-space: pre-wrap }
summary { cursor: pointer }
@media screen {
  .folding:has(> details:not([open])) .folded { display: none }
}
@media screen and (max-width: 40rem) {
  body { margin: 1rem auto }
  h1 { font-size: 1.4rem }
  .answer { font-size: 1.08rem }
  table { font-size: .85rem }
  th, td { padding-right: .8rem }
}
@page { margin: 16mm 15mm }
@media print {
  html { font-size: 9.5pt; print-color-adjust: exact; -webkit-print-color-adjust: exact }
  body { font-size: 1rem; max-width: none; margin: 0; padding: 0 }
  h2 { margin-top: 1.5rem }
  h1, h2, h3, h2 + p, h3 + p, thead { break-after: avoid }
  figure, tr, pre, h2 + p, h3 + p, .short, .cards, .caution, .answer { break-inside: avoid }
  .scroll + .aside { break-before: avoid }
  .card { font-size: .78rem; padding: .5rem .7rem }
  .grid { grid-template-columns: 1fr 1fr }
  .scroll { overflow: visible; background: none }
  table { font-size: .86rem }
  th, td { padding: .14rem .9rem .14rem 0 }
  td.number { white-space: normal }
  td.long { min-width: 8rem }
  img { max-height: 200mm; object-fit: contain }
  summary { display: none }
}
"""
_NUMBER = re.compile(r"(p [<=] )?[+\-\N{MINUS SIGN}]?\d([\d.,%()e+\- ]| to | of )*")
_LONG_WORD = re.compile(r"\S{33}")
_MOST_ROWS_UNBROKEN = 12


class Html(str):
    """Markup that is already escaped."""

    __slots__ = ()


def tag(name: str, *children: Any, style: str = "") -> Html:
    """Return an element. `style` is one of the page's classes: answer, aside, cards, card, grid or caution."""
    opening = f'{name} class="{html.escape(style)}"' if style else name
    return Html(f"<{opening}>{''.join(map(_escaped, children))}</{name}>")


def table(header: Sequence[Any], rows: Iterable[Iterable[Any]], most: int = 50) -> Html:
    """Return a table, with columns of numbers aligned right. On a screen, rows past the first `most` fold away."""
    cells = [list(row) for row in rows]
    numeric = {place for place, column in enumerate(zip_longest(*cells)) if place and _holds_numbers(column)}

    def line(name: str, row: Iterable[Any]) -> Html:
        return tag("tr", *(tag(name, c, style="number" if n in numeric else _style_of(c)) for n, c in enumerate(row)))

    lines = [line("td", row) for row in cells]
    parts = [tag("thead", line("th", header)), tag("tbody", *lines[:most])]
    parts += [tag("tbody", *lines[most:], style="folded")] * (len(lines) > most)
    whole = tag("div", tag("table", *parts, style="short" * (len(lines) <= _MOST_ROWS_UNBROKEN)), style="scroll")
    if len(lines) <= most:
        return whole
    # The rows stay outside the switch, so that they share their columns with the others, and every browser prints them.
    return tag("div", whole, tag("details", tag("summary", f"Show {len(lines) - most:,} more")), style="folding")


def _holds_numbers(column: Iterable[Any]) -> bool:
    """Tell whether most of the filled cells are numbers, ranges or the like."""
    texts = [str(cell) for cell in column if cell not in (None, "", "-")]
    return 2 * sum(bool(_NUMBER.fullmatch(text)) for text in texts) > len(texts)


def _style_of(cell: Any) -> str:
    return "long" if _LONG_WORD.search(str(cell)) else ""


def count_within(texts: Iterable[str], letters: int) -> int:
    """Return how many of the first texts, at least one, have no more letters together. Long names would fill pages."""
    return max(sum(total <= letters for total in accumulate(map(len, texts))), 1)


def picture(png: bytes, caption: str) -> Html:
    """Return a PNG image, embedded, above its caption."""
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return tag("figure", Html(f'<img src="{source}" alt="{html.escape(caption)}">'), tag("figcaption", caption))


def write_page(path: Path, title: str, blocks: Iterable[Any]) -> None:
    """Write a whole page with `title` as its heading. It loads nothing and runs no script."""
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{tag('title', title)}<style>{_STYLE}</style></head><body>",
        tag("h1", title),
        *map(_escaped, blocks),
        "</body></html>\n",
    ]
    write_whole(path, "\n".join(lines).encode(errors="backslashreplace"))


def new_figure(width: float = 5.4, height: float = 3.6) -> Figure:
    """Return a figure of that many inches, which pyplot does not know of."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=_DPI, layout="constrained")


def save_figure(figure: Figure, path: Path) -> bytes:
    """Write a whole PNG file, and return its content for `picture`."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer)  # `savefig` would draw everything twice.
    write_whole(path, buffer.getvalue())
    return buffer.getvalue()


def _escaped(content: Any) -> str:
    return content if isinstance(content, Html) else "" if content is None else html.escape(str(content))
