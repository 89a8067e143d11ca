"""Polling mail on disk."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import time
import tracemalloc
import zipfile
from itertools import count, islice
from pathlib import Path

import msgspec
import pytest

from benchmarks.mailboxes import write_mailbox
from tidings.errors import SourceError, UsageError
from tidings.fetching import Context
from tidings.model import Checkpoint, Item, SetAside, Withdrawal
from tidings.retrievers.mbox import MBox
from tidings.testing import Conformance, Subject
from tidings.times import iso

INPUTS = Path(__file__).parents[1] / "inputs" / "mbox"
ENVELOPE = b"From ines@example.org Tue Jan  2 10:00:00 2024\n"


def mail(subject, fields="", body="hello"):
    return (
        f"From: Ines Vale <ines@example.org>\nSubject: {subject}\nMessage-ID: <{subject}@example.org>\n"
        f"Date: Tue, 2 Jan 2024 10:00:00 +0000\n{fields}\n{body}\n"
    ).encode()


def mbox(*mails):
    return b"".join(ENVELOPE + (each if isinstance(each, bytes) else mail(each)) + b"\n" for each in mails)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def append(path, content):
    with path.open("ab") as out:
        out.write(content)


class Follower:
    """Polls as a job does, and is its own memory. Whatever was yielded or put is kept at once."""

    def __init__(self, path):
        self.backend = MBox("list", path)
        self.values, self.items, self.checkpoint = {}, {}, None
        self.get, self.put = self.values.get, self.values.__setitem__

    def get_many(self, names):
        return {name: self.values[name] for name in names if name in self.values}

    def item_under(self, category, prefix):
        return next((item for key, item in self.items.items() if key.startswith(prefix)), None)

    def poll(self, steps=None, delay=60):
        """The subjects read, by a poll that begins `delay` seconds from now and is killed after so many steps."""
        subjects, self.set_aside, self.withdrawn = [], [], []
        context = Context(memory=self, now=time.time() + delay)
        for number, step in enumerate(self.backend.steps(context, self.checkpoint)):
            if number == steps:
                break
            if isinstance(step, Item):
                self.items.setdefault(step.key, step)
                subjects.append(step.data.get("Subject"))
            elif isinstance(step, Withdrawal):
                self.withdrawn.append(self.items.pop(step.key, None))
            elif isinstance(step, SetAside):
                self.set_aside.append((Path(step.where).name, step.reason))
            elif isinstance(step, Checkpoint):
                self.checkpoint = msgspec.to_builtins(step)
        return subjects

    def events(self):
        return {key: self.backend.events(item, None)[0] for key, item in self.items.items()}

    def titles(self):
        return sorted(event.title for event in self.events().values())


def read(path):
    follower = Follower(path)
    follower.poll()
    return follower


@pytest.fixture
def box(tmp_path):
    return tmp_path / "box"


def numbered_mail():
    """Replies that name only their parent, so that their thread has to be remembered."""
    return ((number, mail(number, f"In-Reply-To: <{number // 2}@example.org>\n")) for number in count(1))


class TestMailbox(Conformance):
    @pytest.fixture
    def subject(self, box):
        box.touch()
        mails = (content for _, content in numbered_mail())
        return Subject("mbox", str(box), lambda more: append(box, mbox(*islice(mails, more))))


class TestMaildir(Conformance):
    @pytest.fixture
    def subject(self, box):
        (box / "cur").mkdir(parents=True)
        files = ((f"new/{number:05}.host", content) for number, content in numbered_mail())
        return Subject("mbox", str(box), lambda more: write(box, dict(islice(files, more))))


def test_the_store_ends_with_the_whole_of_a_message_that_it_saw_half_written(box, store):
    content = mbox("a", mail("b", body="one two"))
    box.write_bytes(content[:-6])
    store.add(box)
    store.sync()
    append(box, content[-6:] + mbox(mail("a", "Status: RO\n")))
    store.sync()
    assert sorted(event.content for event in store.events()) == ["hello", "one two"]


@pytest.mark.parametrize(
    ("name", "total", "title", "field", "value"),
    [
        ("crlf", 3, "a long folded subject", "content", "one\ntwo"),
        ("dates", 7, "trail", "time", "2024-01-02T09:00:00Z"),
        ("dates", 7, "est", "time", "2024-01-02T15:00:00Z"),
        ("dates", 7, "words", "time", "2024-01-02T10:00:00Z"),
        ("encoding", 6, "raw8", "name", "René Roux"),
        ("encoding", 6, "word", "name", "René Roux"),
        ("from_escaped", 3, "esc", "content", "Top.\n\nFrom my side it works."),
        ("from_line", 3, "split", "content", "Top half.\n\nFrom my side it works.\nBottom half."),
        ("no_date", 3, "nodate", "time", "2024-01-02T10:00:00Z"),
        ("no_envelope", 1, "lonely", "content", "hello"),
        ("no_id", 3, "noid", "content", "hello"),
        ("repeat_header", 3, "rep", "participants", 2),
    ],
)
def test_awkward_mailboxes(name, total, title, field, value):
    events = {event.title: event for event in read(INPUTS / f"{name}.mbox").events().values()}
    event = events[title]
    found = {"content": event.content, "time": iso(event.time), "name": event.author.name}
    assert (len(events), (found | {"participants": len(event.participants)})[field]) == (total, value)


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda content: zipped(readme=b"hello", inner=content),
        lambda content: zipped(inner=gzip.compress(content)),
        lambda content: b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n"),
    ],
)
def test_packing_is_known_by_its_bytes(box, pack):
    box.write_bytes(pack(mbox("a", "b")))
    follower = Follower(box)
    assert MBox.claims(str(box))
    assert (follower.poll(), follower.set_aside, follower.poll()) == (["a", "b"], [], [])


def test_a_folder_is_read_whole_and_strays_do_no_harm(tmp_path):
    quoting = mail("eml", body=mbox("quoted").decode())
    write(tmp_path, {"a.txt": mbox("a", "b"), "old/a.gz": gzip.compress(mbox("a", "c")), "old/1.EML": quoting})
    write(tmp_path, {"md/cur/1:2,S": mail("cur"), "md/new/2": mail("new"), "md/tmp/3": mail("tmp")})
    write(tmp_path, {"md/.Sent/cur/4": mail("sent"), "md/dovecot-uidlist": b"3 V1 N2\n", ".git/x": mbox("git")})
    write(tmp_path, {".DS_Store": b"\0\0\0\1Bud1", "index.html": b"<pre>\n" + mbox("page"), "._a.mbox": b"\0\5"})
    write(tmp_path, {"empty.mbox": b"", "PKG-INFO": b"Name: x\nDate: today\n", "a.docx": zipped(word=b"<xml/>")})
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to(tmp_path)
    follower = read(tmp_path)
    assert (follower.titles(), follower.set_aside) == (["a", "b", "c", "cur", "eml", "new", "sent"], [])
    assert follower.poll() == []


@pytest.mark.parametrize(
    "top",
    [b"X-Spam: lost its\nindent\n", b"Return-Path: <>\nReceived: by a\nX-Long: a\n" + b" more\n" * 9000],
    ids=["stray line", "long"],
)
def test_a_single_message_is_recognised_whatever_its_header_begins_with(tmp_path, top):
    write(tmp_path, {"1": top + mail("a")})
    assert read(tmp_path).titles() == ["a"]


def test_a_link_out_of_the_folder_is_not_followed(tmp_path, box):
    write(tmp_path, {"private": mbox("private"), "box/cur/1": mail("a")})
    (box / "link").symlink_to(tmp_path / "private")
    (box / "cur" / "2").symlink_to(tmp_path / "private")
    follower = read(box)
    assert (follower.titles(), [name for name, _ in follower.set_aside]) == (["a"], ["2", "link"])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "No such file"),
        (b"<html><body>Sign in</body></html>", "not mail"),
        (gzip.compress(b"one\ntwo\n"), "not mail"),
        (zipped(readme=b"hello"), "not mail"),
        (zipped(inner=mbox("a"))[:-30], "cut off"),
        (bz2.compress(mbox("a"))[:-30], "cut off"),
    ],
    ids=["missing", "web page", "gzip of text", "zip of text", "cut-off zip", "cut-off bz2"],
)
def test_a_named_file_that_cannot_be_read_is_an_error_on_every_poll(box, content, reason):
    if content:
        box.write_bytes(content)
    follower = Follower(box)
    for _ in range(2):
        with pytest.raises(SourceError, match=f"cannot read {box}: .*{reason}"):
            follower.poll()


def test_what_should_be_mail_and_is_not_is_set_aside(tmp_path):
    write(tmp_path, {"a.mbox": b"<html>\n", "b.mbox": b"Archive of dev\n\n" + mbox("b"), "c": zipped(c=mbox("c"))[:40]})
    follower = read(tmp_path)
    assert follower.titles() == ["b"]
    assert [name for name, _ in follower.set_aside] == ["a.mbox", "b.mbox at byte 0", "c"]


def test_an_empty_file_is_a_mailbox_without_mail(box):
    box.touch()
    follower = read(box)
    assert (follower.items, follower.set_aside) == ({}, [])
    append(box, mbox("a"))
    assert follower.poll() == ["a"]


@pytest.mark.parametrize("messages", [4, 60])
@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_cut_off_archive_keeps_what_it_has_until_it_is_whole(box, compress, messages):
    write_mailbox(box, messages, seed=1)
    whole, packed = read(box).events(), compress(box.read_bytes())
    box.write_bytes(packed[: len(packed) * 2 // 3])
    follower = read(box)
    assert len(follower.items) >= messages // 3
    assert (follower.poll(), follower.set_aside) == ([], [("box", "the archive is cut off")])
    box.write_bytes(packed)
    follower.poll()
    assert (follower.events(), follower.set_aside) == (whole, [])


def test_a_message_past_the_limit_costs_no_other(tmp_path, monkeypatch):
    for module in ("message", "splitting"):
        monkeypatch.setattr(f"tidings.retrievers.mail.{module}.MAX_MESSAGE_BYTES", 1 << 20)
    huge = mail("huge", body="x" * (3 << 20))
    write(tmp_path, {"box": mbox("a", huge, "b"), "huge.eml": huge})
    follower = read(tmp_path)
    assert follower.titles() == ["a", "b"]
    reason = "it is larger than 1 MB"
    assert follower.set_aside == [(f"box at byte {len(mbox('a'))}", reason), ("huge.eml", reason)]


def test_unpacking_stops_at_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tidings.retrievers.mail.files.ALWAYS_UNPACKED_BYTES", 1 << 20)
    bomb = mbox("a", mail("bomb", body="x" * (4 << 20)))
    write(tmp_path, {"a.bz2": bz2.compress(bomb), "b.zip": zipped(inner=bomb)})
    reason = "it unpacks to more than 500 times its size"
    assert read(tmp_path).set_aside == [("a.bz2", reason), ("b.zip", reason)]


def test_memory_does_not_grow_with_the_mailbox(box):
    box.write_bytes(mbox(mail("a", body="x" * 50_000)) * 600)
    tracemalloc.start()
    try:
        fetched = sum(1 for _ in MBox("list", box).fetch())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert fetched == 600
    assert peak < box.stat().st_size / 10


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_growing_file_is_read_from_its_last_message(box, pack):
    box.write_bytes(pack(mbox("a", "b", "c")))
    follower = read(box)
    append(box, pack(mbox("d")))
    assert (follower.poll(), follower.withdrawn, follower.poll()) == (["c", "d"], [], [])


@pytest.mark.parametrize("now", [("b", "c", "d", "e"), ("d",), ("a", "d", "c"), ("d", "e", "f", "g")])
def test_a_rewritten_file_is_noticed_and_nothing_is_withdrawn(box, now):
    box.write_bytes(mbox("a", "b", "c"))
    follower = read(box)
    box.write_bytes(mbox(*now))
    follower.poll()
    assert follower.titles() == sorted({"a", "b", "c", *now})


def test_marking_mail_as_read_makes_no_version(box):
    box.write_bytes(mbox("a", "b"))
    follower = read(box)
    box.write_bytes(mbox(mail("a", "Status: RO\n"), mail("b", "X-UID: 2\n")))
    again = read(box)
    assert [again.backend.stable(item) for item in again.items.values()] == list(follower.items)


def test_a_message_cut_at_any_byte_ends_as_one_whole_event(box):
    content = mbox(
        "a", mail("b", "In-Reply-To: <a@example.org>\n", "one\n\nFrom me\ntwo"), mail("c", "Cc: c@d.org\n", "")
    )
    box.write_bytes(content)
    whole = read(box).events()
    for cut in range(len(content)):
        box.write_bytes(content[:cut])
        follower = Follower(box)
        follower.poll(delay=0)
        assert set(follower.titles()) <= {"a", "b", "c"}
        append(box, content[cut:])
        follower.poll(delay=0)
        assert follower.events() == whole, content[:cut]


def test_a_last_message_without_a_body_is_kept_once_the_file_has_settled(box):
    box.write_bytes(ENVELOPE + b"Subject: terse\n")
    follower = Follower(box)
    assert (follower.poll(delay=0), follower.poll()) == ([], ["terse"])
    assert len(list(follower.backend.fetch())) == 1


@pytest.mark.parametrize("seed", range(20))
def test_any_appends_polls_and_kills_end_as_one_fresh_read(box, seed, monkeypatch):
    monkeypatch.setattr("tidings.retrievers.mbox.backend._BATCH", 3)
    rng = random.Random(seed)
    write_mailbox(box, 25, seed)
    content, whole = box.read_bytes(), read(box).events()
    box.write_bytes(b"")
    follower = Follower(box)
    while content:
        length = rng.choice((1, 40, 700, 5000, 30_000))
        append(box, content[:length])
        content = content[length:]
        follower.poll(steps=rng.choice((None, None, 0, 1, 2, 5)), delay=rng.choice((0, 60)))
    follower.poll()
    assert follower.events() == whole


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(inner=content)])
def test_a_long_first_read_resumes_within_the_file(box, pack):
    box.write_bytes(pack(mbox(*map(str, range(1200)))))
    follower = Follower(box)
    follower.poll(steps=1100)
    assert follower.poll() == list(map(str, range(999, 1200)))


def test_an_old_maildir_resumes_and_leaves_no_note_for_each_message(tmp_path, monkeypatch):
    monkeypatch.setattr("tidings.retrievers.mbox.backend._BATCH", 10)
    write(tmp_path, {f"cur/{number:02}": mail(number) for number in range(30)})
    for file in tmp_path.glob("cur/*"):
        os.utime(file, (1e9, 1e9))
    follower = Follower(tmp_path)
    follower.poll(steps=28)
    assert follower.poll() == list(map(str, range(20, 30)))
    assert len(follower.values) == 3


@pytest.mark.parametrize("pack", [bytes, lambda content: gzip.compress(content, 1)], ids=["plain", "gzip"])
def test_progress_has_a_total_early_on(tmp_path, pack, monkeypatch):
    monkeypatch.setattr("tidings.retrievers.mbox.backend._BATCH", 100)
    monkeypatch.setattr("tidings.retrievers.mail.files._CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(gzip, "READ_BUFFER_SIZE", 1 << 13)  # its default exceeds these files
    write_mailbox(tmp_path / "a", 300, seed=1)
    write(tmp_path, dict.fromkeys("abc", pack((tmp_path / "a").read_bytes())))
    context = Context()
    totals = [context.counts.expected for _ in MBox("list", tmp_path).steps(context)]
    assert totals[250:] == [pytest.approx(900, rel=0.2)] * len(totals[250:])
    assert totals[-1] == 900


def test_a_full_poll_reads_everything_again(tmp_path):
    write(tmp_path, {"a": mbox("a", "b"), "md/cur/1": mail("c")})
    follower = read(tmp_path)
    follower.checkpoint = follower.backend.rewind(follower.backend.decode_checkpoint(follower.checkpoint))
    assert (follower.poll(), follower.withdrawn, follower.poll()) == (["a", "b", "c"], [], [])


@pytest.mark.parametrize("delay", [0, 60])
def test_a_moved_or_flagged_message_is_not_new(tmp_path, delay):
    write(tmp_path, {"new/1.host": mail("a"), "cur/2.host:2,": mail("b")})
    follower = Follower(tmp_path)
    assert follower.poll(delay=delay) == ["a", "b"]
    (tmp_path / "new/1.host").rename(tmp_path / "cur/1.host:2,S")
    (tmp_path / "cur/2.host:2,").rename(tmp_path / "cur/2.host:2,FS")
    write(tmp_path, {"new/0.host": mail("c")})
    os.utime(tmp_path / "new", (1, 1))
    assert follower.poll(delay=delay) == ["c"]


def test_a_maildir_is_listed_only_when_it_has_changed_and_only_new_mail_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr("tidings.retrievers.mbox.notes._PAGE_LENGTH", 3)
    write(tmp_path, {f"cur/{number}": mail(number) for number in range(6)})
    follower = read(tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr("tidings.retrievers.mbox.folders.Maildir.files")
        assert follower.poll() == []
    for number in range(6, 11):
        write(tmp_path, {f"cur/{old}": mail("opened again") for old in range(number)} | {f"cur/{number}": mail(number)})
        os.utime(tmp_path / "cur", (number, number))
        assert follower.poll() == [str(number)]


def test_copies_that_differ_in_trailing_spaces_count_once(tmp_path):
    write(tmp_path, {"a.eml": mail("a", body="one \ntwo"), "b.eml": mail("a", body="one\ntwo")})
    assert len(read(tmp_path).events()) == 1


def test_a_maildir_that_is_being_copied_ends_whole(tmp_path):
    content = mail("a", body="one two")
    write(tmp_path, {"cur/1": content[:-4], "cur/2": b""})
    follower = Follower(tmp_path)
    follower.poll(delay=0)
    write(tmp_path, {"cur/1": content, "cur/2": mail("b")})
    follower.poll()
    assert [event.content for event in follower.events().values()] == ["one two", "hello"]


def test_a_message_whose_copying_stalled_is_not_doubled(store, tmp_path):
    content, maildir = mail("a", body="one two"), tmp_path / "maildir"
    write(maildir, {"cur/1": content[:-4]})
    os.utime(maildir / "cur/1", (time.time() - 60,) * 2)
    store.add(maildir)
    store.sync()
    append(maildir / "cur/1", content[-4:])
    store.sync(full=True)
    assert [event.content for event in store.events()] == ["one two"]


def test_a_mail_that_tells_no_time_has_that_of_its_file(box):
    box.write_bytes(b"From: ines@example.org\nSubject: a\n\nhello\n")
    os.utime(box, (1e9, 1e9))
    assert [item["updated_on"] for item in MBox("list", box).fetch()] == [1e9]


@pytest.mark.parametrize("most_recent", [0, 100])
def test_threads_are_followed_within_and_across_polls(box, any_store, monkeypatch, most_recent):
    def reply(subject, parent, field="In-Reply-To"):
        return mail(subject, f"{field}: Ines's message of Tuesday <{parent}@example.org>\n")

    monkeypatch.setattr("tidings.retrievers.mail.backend._MOST_RECENT", most_recent)
    box.write_bytes(mbox("a", reply("b", "a"), reply("c", "b"), "other"))
    any_store.add(box)
    any_store.sync()
    append(box, mbox(reply("d", "c"), reply("e", "d", "References"), reply("stray", "lost")))
    any_store.sync()
    threads = {event.title: event.thread.removesuffix("@example.org>")[1:] for event in any_store.events()}
    assert threads == dict.fromkeys("abcde", "a") | {"other": "other", "stray": "lost"}


def test_one_path_gives_both_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    both = dict.fromkeys(("uri", "dirpath"), str(tmp_path / "box"))
    assert MBox.options_for("./box/") == MBox.options_for((tmp_path / "box").as_uri()) == both
    with pytest.raises(UsageError, match="not a local file"):
        MBox.options_for("https://example.org/box")


def test_mail_in_a_tar_or_with_lone_crs_is_claimed_so_that_the_user_hears_what_to_do(tmp_path):
    write(tmp_path, {"md/cur/1": mail("a"), "code/main.c": b"int main;\n", "mac": mbox("a").replace(b"\n", b"\r")})
    for name in "md", "code":
        with tarfile.open(tmp_path / f"{name}.tgz", "w:gz") as archive:
            archive.add(tmp_path / name, name)
    assert [MBox.claims(str(tmp_path / name)) for name in ("md.tgz", "mac", "code.tgz")] == [True, True, False]
    with pytest.raises(SourceError, match="it is a tar archive; unpack it first"):
        read(tmp_path / "md.tgz")
    assert read(tmp_path / "mac").set_aside == [
        ("mac at byte 0", "its lines end in a lone CR; save it with LF or CRLF")
    ]


def test_only_mail_is_claimed(tmp_path):
    write(tmp_path, {"maildir/cur/.keep": b"", "lists/2024/a.gz": gzip.compress(mbox("a")), "one": mail("a")})
    write(tmp_path, {"checkout/.git/HEAD": b"", "checkout/a.mbox": mbox("a"), "feeds/a.xml": b"<rss/>", "empty": b""})
    paths = [*tmp_path.iterdir(), tmp_path / "feeds/a.xml", tmp_path / "missing"]
    assert {path.name for path in paths if MBox.claims(str(path))} == {"maildir", "lists", "one"}
    assert not MBox.claims("https://example.org/a.mbox")
