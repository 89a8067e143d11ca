import gzip
import shutil
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.comparing import by_uuid, fetched
from tests.support.servers import shared_data
from tidings.retrievers.supybot import parse
from tidings.store.set_aside import list_records
from tidings.testing import Conformance, Subject
from tidings.times import iso

AT = "2024-01-31T09:30:00+0000  "


class TestSupybot(Conformance):
    @pytest.fixture
    def subject(self, log):
        numbers = count()

        def grow(more):
            append(log, *(f"{iso(1.7e9 + next(numbers) // 2)}  <ines> Note {each}\n" for each in range(more)))

        return Subject("supybot", str(log.parent), grow)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    (path := tmp_path / "logs" / "#dev.2024-01-31.log").touch()
    return path


def append(log, *lines):
    with log.open("ab") as file:
        file.writelines(line.encode(errors="surrogateescape") for line in lines)


def texts(store):
    return sorted(event.content for event in store.events())


def set_aside(store):
    with store.reading() as db:
        return list_records(db, store.source)


def test_recorded_logs_read_as_in_perceval(log, perceval):
    for name in ("2012_10_17", "2012_10_18", "date_without_tz", "valid"):
        shutil.copy(shared_data(f"recorded/supybot/supybot_{name}.log"), log.parent)
    theirs = perceval("supybot", "irc://example.org/ceph", log.parent)
    assert len(theirs) > 100
    assert by_uuid(fetched("supybot", "irc://example.org/ceph", log.parent)) == by_uuid(theirs)


def test_a_folder_of_logs_is_recognised_and_only_speech_gives_events(log, store):
    append(log, f"\ufeff{AT}*** ines has joined #dev\r\n", f"{AT}<ines> \x0304red\x03\r\n", f"{AT}* tom waves\r\n")
    store.add(log.parent)
    assert store.sync().stored == 3
    assert sorted((event.title, event.author.username) for event in store.events()) == [
        ("#dev: red", "ines"),
        ("#dev: tom waves", "tom"),
    ]


def test_equal_lines_in_one_second_are_both_kept_and_a_rotated_log_adds_none(log, store):
    append(log, f"{AT}<ines> +1\n")
    store.add(log.parent)
    store.sync()
    assert store.sync().read == 0
    append(log, f"{AT}<ines> +1\n")
    assert store.sync().stored == 1
    log.with_suffix(".log.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.write_text(f"{AT}<tom> Anew\n")
    assert store.sync().stored == 1
    assert texts(store) == ["+1", "+1", "Anew"]


@pytest.mark.parametrize("cut", [5, 29, 35, 38])
def test_a_line_that_is_being_written_ends_up_once(log, store, cut):
    line = f"{AT}<ines> Hello\n"
    append(log, f"{AT}<tom> First\n", line[:cut])
    store.add(log.parent)
    store.sync()
    append(log, line[cut:])
    store.sync()
    assert (texts(store), set_aside(store)) == (["First", "Hello"], [])


def test_odd_lines_and_a_cut_off_archive_cost_nothing_else(log, store):
    append(log, f"{AT}<ines> caf\udce9\n", "no time\n", "2024-13-31T09:30:00  <a> b\n", f"{AT}<tom> After\n")
    packed, archive = gzip.compress(f"{AT}<ana> Packed\n".encode()), log.with_name("old.log.gz")
    archive.write_bytes(packed[:-6])
    store.add(log.parent)
    store.sync()
    assert texts(store) == ["After", "Packed", "caf\ufffd"]
    assert [each.where for each in set_aside(store)] == [f"{log}, from line 2", str(archive)]
    archive.write_bytes(packed)
    store.sync()
    assert len(set_aside(store)) == 1


def test_a_missing_folder_fails(log, store):
    store.add(log.parent, "supybot")
    shutil.rmtree(log.parent)
    assert "does not exist" in store.poll().message


@given(st.text("aZ9_[]|^-", min_size=1), st.text("aé <>*!-:"))
def test_whatever_is_said_is_read_back(nick, body):
    expected = {"timestamp": AT.strip(), "type": "comment", "nick": nick, "body": body}
    assert parse(f"{AT}<{nick}> {body}\n") == (expected if body.strip() else None)


@given(st.text("<>*-! a\t&gt;"))
def test_any_line_is_read_or_refused(rest):
    with suppress(ValueError):
        assert (data := parse(AT + rest)) is None or (data["nick"] and data["body"])
