"""A self-contained HTML page. Every string is escaped unless it is `Html`, which only this module makes."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evosift.execution.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 130
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.25; margin: 0 0 .3rem }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem; padding-bottom: .2rem; border-bottom: 1px solid #d9dee4 }
.aside, figcaption, summary { color: #55616e; font-size: .9rem }
.cards, .grid { display: grid; gap: 1rem 1.5rem; margin: 1rem 0; align-items: start }
.cards { grid-template-columns: repeat(auto-fit, minmax(12rem, 1fr)); gap: .8rem; align-items: stretch }
.grid { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.grid > * { min-width: 0 }
.card { background: #f1f5f9; border-radius: .5rem; padding: .7rem 1rem; font-size: .9rem }
.card b { display: block; font-size: 1.8rem; line-height: 1.3; color: #1f5f9e }
.caution { background: #fff6e5; border-left: .25rem solid #d9822b; padding: .4rem .8rem; margin: .5rem 0 }
.scroll { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .22rem 1.3rem .22rem 0; border-bottom: 1px solid #e6eaee; vertical-align: top }
th { border-bottom-color: #8793a0 }
figure { margin: .8rem 0 }
img { max-width: 100%; height: auto }
pre { background: #f1f5f9; border-radius: .5rem; padding: .7rem 1rem; white-space: pre-wrap }
summary { cursor: pointer }
"""


class Html(str):
    """Markup that is already escaped."""

    __slots__ = ()


def tag(name: str, *children: Any, style: str = "") -> Html:
    """Return an element. `style` is one of the page's classes: aside, cards, card, grid or caution."""
    opening = f'{name} class="{html.escape(style)}"' if style else name
    return Html(f"<{opening}>{''.join(map(_escaped, children))}</{name}>")


def table(header: Sequence[Any], rows: Iterable[Iterable[Any]], most: int = 50) -> Html:
    """Return a table. Rows past the first `most` are folded away."""
    body = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    first, rest = (tag("div", tag("table", head, tag("tbody", *p)), style="scroll") for p in (body[:most], body[most:]))
    more = tag("details", tag("summary", f"Show {len(body) - most:,} more"), rest)
    return first if len(body) <= most else tag("div", first, more)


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


def new_figure(width: float = 5.4, height: float = 3.6) -> "Figure":
    """Return a figure of that many inches, which pyplot does not know of."""
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=_DPI, layout="constrained")


def save_figure(figure: "Figure", path: Path) -> bytes:
    """Write a whole PNG file, and return its content for `picture`."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer)  # `savefig` would draw everything twice.
    write_whole(path, buffer.getvalue())
    return buffer.getvalue()


def _escaped(content: Any) -> str:
    return content if isinstance(content, Html) else "" if content is None else html.escape(str(content))
