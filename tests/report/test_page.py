import csv
import html
import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evosift.report.page import table, tag
from evosift.report.tables import write_csv


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = [
        "=1+1",
        " @x",
        "-a",
        "+1+1",
        "+",
        "-",
        "+/-",
        "-1",
        np.float64(-0.1),
        np.int64(3),
        None,
        np.nan,
        'a;"b",\nc',
    ]
    write_csv(tmp_path / "t.csv", ["=h"], [cells])
    expected = ["'=1+1", "' @x", "'-a", "'+1+1", "+", "-", "+/-", "-1", -0.1, 3, "", "", 'a;"b",\nc']
    assert read(tmp_path / "t.csv") == [["'=h"], expected]


def test_only_files_that_need_it_get_a_byte_order_mark(tmp_path):
    for name, start in (("a", b'"'), ("é", b"\xef\xbb\xbf")):
        write_csv(tmp_path / "t.csv", [name], [])
        assert (tmp_path / "t.csv").read_bytes().startswith(start)


@given(st.text("<>&\"'=/ab "))
def test_text_never_becomes_markup(text):
    inner = tag("p", text).removeprefix("<p>").removesuffix("</p>")
    assert "<" not in inner
    assert html.unescape(inner) == text


def test_a_long_table_keeps_every_row():
    page = table(["n"], [[n] for n in range(7)], most=3)
    assert [part.count("<td>") for part in page.split('class="folded"')] == [3, 4]


def test_only_columns_of_numbers_are_aligned_right():
    rows = [["7", "1st", "-0.5", "1,200 (3 to 4e-05)", "p < 0.001"], ["8", "rises", "-", "4 of 5", ""]]
    head = table(list("abcde"), rows).partition("</thead>")[0]
    assert re.findall(r'class="number">(.)', head) == ["c", "d", "e"]
