import re

import numpy as np
import pandas as pd

from thermogym.report import plots
from thermogym.report.page import Page

MARKUP = '"><script>alert(1)</script>{{ 7 * 7 }}'


def written(page, folder):
    page.write(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_text_stays_text_in_every_block(tmp_path):
    page = Page(MARKUP, lead=MARKUP)
    for add in (page.heading, page.text, page.notice, page.code):
        add(MARKUP)
    page.facts({MARKUP: MARKUP})
    page.table([{MARKUP: MARKUP}], caption=MARKUP)
    page.figure(plots.figure(height=1)[0], MARKUP)
    html = written(page, tmp_path)
    assert "<script" not in html
    assert html.count("&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}") == 14
    assert re.findall(r'(?:src|href)="(.{5})', html) == ["data:"]


def test_a_template_picks_and_formats_columns_and_keeps_values_as_text(tmp_path):
    (tmp_path / "part.html").write_text(
        '{% from "blocks.html" import table %}<p>{{ name }}</p>'
        '{% call table(rows, {"share": ("Share", ".1%"), "absent": "Absent"}) %}Of {{ name }}{% endcall %}'
        '{{ table(rows | side_by_side(["log"], "at {hour}", "{hour} ({share})")) }}'
    )
    page = Page("Template")
    rows = pd.DataFrame({"log": "a", "hour": [1, 2], "share": [0.25, np.nan]})
    page.include(tmp_path / "part.html", name=MARKUP, rows=rows)
    html = written(page, tmp_path)
    assert "<script" not in html and html.count("&lt;script&gt;") == 2
    cells = re.findall(r"<t[dh](?: [^>]*)?>(.*?)</t", html)
    assert cells == ["Share", "25.0%", "–", "log", "at 1", "at 2", "a", "1 (0.25)", "2"]


def test_table_keeps_whole_numbers_gaps_and_a_named_index(tmp_path):
    page = Page("Tables")
    page.table(pd.DataFrame({"rows": [84960, 7], "rmse": [0.12345, np.nan]}, index=pd.Index(["a", "b"], name="log")))
    page.table([{"starts": 3}, {"cost": 1.5}])
    cells = re.findall(r"<td[^>]*>(.*?)</td>", written(page, tmp_path))
    assert cells == ["a", "84,960", "0.123", "b", "7", "–", "3", "–", "–", "1.50"]
