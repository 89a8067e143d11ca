"""The benchmarks' own reckoning: what counts as missed, as agreeing, and what is drawn."""

import json
from xml.etree import ElementTree

import pytest

from benchmarks import chart
from benchmarks.agreement import agreement
from benchmarks.measuring import Row
from benchmarks.report import print_table

ROWS = [
    Row("`fetch`, <one>", 4, 2, target=2),
    Row("`fetch`, two", 3, 2, target=2),
    Row("A page", None, 26, unit="ms", budget=25),
    Row("No target", 1, 2),
]


def test_a_table_marks_the_missed_targets(capsys):
    print_table(ROWS)
    assert ["missed" in line for line in capsys.readouterr().out.splitlines()[2:]] == [False, True, True, False]


def test_the_chart_puts_a_dot_on_its_target_or_to_the_left():
    svg = ElementTree.fromstring(chart.draw({"git": ROWS}))
    met, missed = (float(svg.findall(f"{{*}}circle[@class='{kind}']")[-1].get("cx")) for kind in ("met", "missed"))
    assert missed < met
    assert svg.findall("{*}path[@class='target']")[-1].get("d").startswith(f"M{met} ")


def test_agreement_names_the_fields_that_differ_and_stops_at_a_missing_item(tmp_path):
    def printed(name, **values):
        lines = (json.dumps({"uuid": uuid, "data": {"files": [{"added": value}]}}) for uuid, value in values.items())
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    theirs = printed("theirs", a=1, b=2)
    assert agreement(theirs, printed("ours", a=1, b=2, c=3)) == "all equal"
    assert agreement(theirs, printed("ours", a=1, b=3)) == "50% equal, the rest but for `added`"
    with pytest.raises(SystemExit, match="lacks 1"):
        agreement(theirs, printed("ours", a=1))
