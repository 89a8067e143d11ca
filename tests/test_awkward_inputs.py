"""The cases in inputs/cases.toml, whose head explains them."""

import subprocess
import tomllib
import xml.etree.ElementTree as ET
from pathlib import Path

import msgspec
import pytest

from tidings.outputs import xml

INPUTS = Path(__file__).parent / "inputs"
CASES = tomllib.loads((INPUTS / "cases.toml").read_text("utf-8"))


def matches(event, wanted):
    plain = event | (event["author"] or {})
    return (
        wanted.get("has", "") in event["content"]
        and set(wanted.get("files", ())) <= {artifact["name"] for artifact in event["artifacts"]}
        and all(plain[field] == value for field, value in wanted.items() if field not in ("has", "files"))
    )


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind, cases in CASES.items() for name in cases])
def test_case(store, tmp_path, kind, name):
    case = CASES[kind][name]
    source = INPUTS / case["file"] if "file" in case else tmp_path / "repo"
    for step in case.get("steps", [None]):
        if step:
            source.mkdir(exist_ok=True)
            subprocess.run(["bash", "-c", f'. "$0"; {step}', INPUTS / "git-helpers.sh"], cwd=source, check=True)
        store.add(source, kind)
        outcome = store.poll()
        assert outcome.status == ("failed" if "error" in case else "finished"), outcome.message
    if "error" in case:
        assert case["error"] in outcome.message
        return
    assert store.sync().stored == 0
    events = store.events()
    assert len(events) == len(ET.fromstring("".join(xml.document(events, 0)))) == case["count"]
    for wanted in case.get("events", ()):
        assert any(matches(event, wanted) for event in msgspec.to_builtins(events)), wanted
