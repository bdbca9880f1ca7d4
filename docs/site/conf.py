"""Sphinx's settings. The pages are plain Markdown, so all that only Sphinx understands is added here."""

import re
import sys
from importlib.metadata import version as version_of
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

from reference import write_reference

DOCS = Path(__file__).parents[1]

project = "evosift"
release = version_of("evosift")
extensions = ["myst_parser"]

# The source folder is the repository's root, so that links to the README, the changelog and examples are checked too.
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*.md"]
exclude_patterns = [".*", "build", "multirun", "outputs"]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # Quotes in docstrings stand around values to type.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"evosift {release}"
html_show_copyright = False
html_copy_source = False
html_extra_path = ["index.html"]
html_static_path = ["static"]
html_css_files = ["manual.css"]


def contents(caption: str, pages: list[str]) -> str:
    """Return a part of the sidebar."""
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]) * bool(pages)


def sidebar(index: str) -> str:
    """Make the sidebar from the index: under each of its headings, the pages that it links to first."""
    parts, listed = [], {"index.md"}
    for section in index.split("\n## ")[1:]:
        links = dict.fromkeys(re.findall(r"\]\(([\w./-]+\.md)\)", section))
        parts.append(contents(section.partition("\n")[0], [link for link in links if link not in listed]))
        listed.update(links)
    return "".join(parts) + contents("More", sorted({page.name for page in DOCS.glob("*.md")} - listed))


def without_folder_links(text: str, page: Path) -> str:
    """A code host can show a folder and a site cannot, so a link to one keeps only its words."""
    return re.sub(r"\[([^]]+)\]\(([\w./-]+)\)", lambda link: link[1 if (page.parent / link[2]).is_dir() else 0], text)


def setup(app):
    generated = write_reference(DOCS / "reference")

    def adapt(app, page, source):
        source[0] = without_folder_links(source[0], DOCS.parent / page)
        if page == root_doc:
            source[0] += sidebar(source[0])
        elif page == "docs/reference":
            source[0] += "\n".join(["", "```{toctree}", ":maxdepth: 1", "", *generated, "```", ""])

    app.connect("source-read", adapt)
