"""Follow the tutorials, and renew the manual's pictures from the reports that they make.

The output of their commands is printed, to compare with what the pages quote. The top of a report needs Chromium.
"""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from pages import ROOT, follow_tutorial

DOCS = ROOT / "docs"
FIGURES = {
    "table": ["out/figures/frequency.png", "out/figures/effects.png", "out/figures/sizes.png"],
    "signals": ["out/figures/features.png", "out/figures/values_by_class.png"],
    "images": ["out/figures/features.png", "out/figures/confusion.png", "curve/figures/curve.png"],
}
TOP_OF_REPORT = (1100, 835)


def save_small(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    Image.open(source).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(target, optimize=True)


def photograph(page: Path, target: Path) -> None:
    shot, (width, height) = page.with_suffix(".png"), TOP_OF_REPORT
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    flags += [f"--user-data-dir={page.parent / 'browser'}", f"--window-size={width},{2 * height}"]
    browser = shutil.which("chromium") or sys.exit("Install Chromium to renew the top of the report.")
    subprocess.run([browser, *flags, f"--screenshot={shot}", page.as_uri()], check=True, capture_output=True)
    Image.open(shot).crop((0, 0, width, height)).save(target, optimize=True)


for kind in sys.argv[1:] or FIGURES:
    with TemporaryDirectory() as clone, chdir(clone):
        folder, _ = follow_tutorial(kind)
        for figure in FIGURES[kind]:
            save_small(folder / figure, DOCS / "pictures" / f"{kind}-{Path(figure).name}")
        if kind == "table":
            photograph(folder / "out" / "report.html", DOCS / "report.png")
