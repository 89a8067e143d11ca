"""The same mail, read by Tidings and by Perceval."""

import json
import re
import shutil
from pathlib import Path

import pytest

from benchmarks.mailboxes import write_mailbox
from tests.support.servers import require
from tidings.fetching import Command, Context
from tidings.retrievers.mbox import MBox

INPUTS = Path(__file__).parents[1] / "inputs" / "mbox"
RECORDED = Path(__file__).parents[3] / "shared" / "data" / "recorded" / "pipermail"
URI = "https://lists.example.org/dev"


@pytest.fixture
def both(perceval, tmp_path_factory):
    def comparable(items):
        return [item | {"timestamp": None, "perceval_version": None} for item in items]

    def read(folder, *flags):
        output = tmp_path_factory.mktemp("output") / "items"
        command = Command(MBox)
        arguments = [URI, str(folder), *flags, "--json-line", "-o", str(output)]
        command.run(command.setup_cmd_parser().parse_args(arguments), Context())
        ours = map(json.loads, output.read_bytes().splitlines())
        return comparable(ours), comparable(perceval("mbox", URI, str(folder), *flags))

    return read


@pytest.mark.parametrize(
    "flags", [(), ("--from-date", "2020-01-03", "--to-date", "2020-01-06", "--tag", "dev", "--no-ssl-verify")]
)
def test_list_mail(both, tmp_path, flags):
    write_mailbox(tmp_path / "dev.mbox", 300, seed=7)
    ours, theirs = both(tmp_path, *flags)
    assert len(ours) > 50
    assert ours == theirs


@pytest.mark.skipif(not RECORDED.is_dir(), reason="the recorded Pipermail archives are absent")
def test_pipermail_archives(both, tmp_path):
    shutil.copytree(RECORDED, tmp_path / "archives", ignore=shutil.ignore_patterns("*.html"))
    ours, theirs = both(tmp_path / "archives")
    assert ours
    assert ours == theirs


def test_the_samples_of_the_email_package(both, tmp_path):
    directory = require(Path("/usr/lib/python3.11/test/test_email/data"), "Debian's libpython3.11-testsuite")
    samples = sorted(directory.glob("msg_*.txt"))
    for sample in samples:
        header = f"From a Tue Jan  2 10:00:00 2024\nDate: 2 Jan 2024 10:00 +0000\nMessage-ID: <{sample.name}>\n"
        (tmp_path / sample.name).write_bytes(header.encode() + re.sub(rb"\AFrom .*\n", b"", sample.read_bytes()))
    ours, theirs = both(tmp_path)
    different = {sample.stem for sample, item in zip(samples, ours, strict=True) if item not in theirs}
    assert different == {"msg_16", "msg_43"} | {"msg_20", "msg_25"}  # delivery reports; a repeated Cc or To


def test_awkward_mail_differs_only_where_perceval_drops_or_garbles_it(both):
    ours, theirs = both(INPUTS)
    assert {item["data"]["Subject"] for item in ours if item not in theirs} == {
        *("words", "y1969", "nodate", "lonely", "noid"),  # dropped
        *("est", "raw8", "unknowncs", "split", "rep"),  # garbled
        "env",  # a "From " line that is not in UTF-8
    }
