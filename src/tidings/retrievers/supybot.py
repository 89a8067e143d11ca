"""IRC logs, as the ChannelLogger of Supybot and Limnoria writes them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

import msgspec

from tidings.errors import SourceError, UsageError
from tidings.fetching import Options, about
from tidings.fetching.addresses import local_path
from tidings.fetching.listing import digest
from tidings.model import Checkpoint, Identity, Item, Json, Recovered, SetAside, Step, Withdrawal
from tidings.retrievers.chat.messages import Chat, Said
from tidings.retrievers.mail.files import READ_ERRORS, MailFile, explain, mail_files
from tidings.retrievers.mbox.folders import walk
from tidings.times import epoch

_LINE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[+-]\d\d:?\d\d|Z)?)\s+(.*)")
_FORMS = [
    ("comment", re.compile(r"<(?P<nick>[^!]+?)(?:!\S*?)?>(?: (?P<body>.*))?")),
    ("server", re.compile(r"\*\*\* (?P<body>(?P<nick>\S+).*)")),
    ("comment", re.compile(r"\* ?(?=(?P<nick>[^\s*]+))(?:(?P<body>\S+ .+)|\S+ ?)")),
    ("comment", re.compile(r"-(?P<nick>[^\s!]+)(?:!\S*)?-(?: (?P<body>.*))?")),
]
_CHANNEL = re.compile(r"(?:.*/)?(#[^/]*?)(?:\.\d[\d.-]*)?(?:\.log\b|/|$)")
_COLOURS = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|[\x02\x0f\x11\x16\x1d-\x1f]")
_LONGEST_LINE = 1 << 20
_LINES_A_CHECKPOINT = 450


class SupybotOptions(Options, frozen=True):
    uri: Annotated[str, about("The channel's address, such as irc://irc.libera.chat/#dev")]
    dirpath: Annotated[str, about("A log, or a folder of them", aliases=("ircdir",), path=True)]


class Round(Checkpoint, frozen=True):
    number: int = 0
    """Goes up with each full pass, which makes all bookmarks void."""


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    """Where to go on in a log. It is at a second's first line, since equal lines in one are told apart by count."""

    round: int = 0
    size: int = 0
    sample: str = ""
    offset: int = 0
    line: int = 1
    is_finished: bool = False
    unended: str | None = None
    """The key of a last line that may still have been in the writing."""


class Supybot(Chat[SupybotOptions, Round]):
    """The lines in a folder of Supybot's or Limnoria's IRC logs."""

    lasting = ("body",)

    @classmethod
    def claims(cls, url: str) -> bool:
        if not (root := local_path(url)) or os.path.lexists(root / ".git"):
            return False
        with suppress(*READ_ERRORS):
            for path in islice(_files(root), 5):
                for log in mail_files(path) if isinstance(path, Path) and ".log" in path.name else ():
                    lines = islice(_lines(log.chunks()), 5)
                    return any(_is_speech(line.decode(errors="replace")) for line in lines)
        return False

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (path := local_path(url)):
            raise UsageError(f"{url} is not a log or a folder on this machine")
        return dict.fromkeys(("uri", "dirpath"), os.path.abspath(path))  # noqa: PTH100 - a link may be repointed

    def rewind(self, checkpoint: Round) -> Round:
        return Round(checkpoint.number + 1)

    def poll(self, checkpoint: Round | None) -> Iterator[Step]:
        root, self._round = Path(self.options.dirpath).expanduser(), checkpoint or Round()
        if not root.exists():
            raise SourceError(f"{root} does not exist")
        for path in _files(root):
            if isinstance(path, SetAside):
                yield path
                continue
            try:
                for log in mail_files(path):
                    yield from self._read(log)
            except READ_ERRORS as error:
                yield SetAside(str(path), explain(error))
            else:
                yield Recovered(str(path))
        yield self._round

    def _read(self, log: MailFile) -> Iterator[Step]:
        memory, number = self.context.memory, self._round.number
        before = mark = msgspec.json.decode(memory.get(log.name) or b"[]", type=Bookmark)
        if mark.round != number or mark.size > log.size or mark.sample != log.sample(mark.size):
            mark = Bookmark()
        elif mark.is_finished and mark.size == log.size:
            return
        look, channel = (number, log.size, log.sample(log.size)), _channel(log.name, self.options.uri)
        offset, second, unended, was_odd = mark.offset, None, None, False
        saved, repeats = mark.line, Counter[str]()
        for count, raw in enumerate(_lines(log.chunks(offset)), mark.line):
            try:
                data, was_odd = parse(raw.decode("utf-8-sig", "replace")), False
            except ValueError as error:
                if not was_odd and raw.endswith(b"\n"):
                    yield SetAside(f"{log.name}, from line {count}", str(error))
                data, was_odd = None, True
            if data:
                if data["timestamp"] != second:
                    second, mark, repeats = data["timestamp"], Bookmark(*look, offset, count), Counter()
                    if count - saved >= _LINES_A_CHECKPOINT:
                        memory.put(log.name, msgspec.json.encode(mark))
                        saved = count
                        yield self._round
                repeats[name := self.metadata_id(data)] += 1
                key = f"{second} {digest([channel, name, repeats[name]])}"
                yield self.item(data, key=key, channel=channel)
                unended = None if raw.endswith(b"\n") else key
                before = Bookmark() if key == before.unended else before
            offset += len(raw)
        if before.unended and mark.line >= before.line and log.size > before.size:
            yield Withdrawal(self.category, before.unended)
        memory.put(log.name, msgspec.json.encode(Bookmark(*look, mark.offset, mark.line, True, unended)))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return f"{data['timestamp']}{data['nick']}{data['body']}"

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["timestamp"])

    def said(self, item: Item) -> Said | None:
        if item.data["type"] != "comment":
            return None
        return Said(
            scope=item["origin"],
            place=item.hints["channel"],
            thread=f"{item.hints['channel'].lstrip('#')}/{item.data['timestamp'][:10]}",
            time=item["updated_on"],
            text=_COLOURS.sub("", item.data["body"]),
            author=Identity("irc", None, None, item.data["nick"]),
            link=None,
        )


def parse(line: str) -> Json | None:
    """A line's data, or None if it says nothing. A `ValueError` says that it is no line of such a log."""
    if not line.strip():
        return None
    if not (dated := _LINE.fullmatch(line.rstrip("\r\n"))):
        raise ValueError("it does not begin with a time such as 2024-01-31T09:30:00")
    epoch(dated[1])
    for kind, form in _FORMS:
        if match := form.fullmatch(dated[2]):
            data = {"timestamp": dated[1], "type": kind, "nick": match["nick"], "body": match["body"]}
            return data if (match["body"] or "").strip() else None
    raise ValueError("it is no message, action, notice or word from the server")


def _is_speech(line: str) -> bool:
    with suppress(ValueError):
        return bool(parse(line))
    return False


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in lines)
        if len(rest) > _LONGEST_LINE:
            raise ValueError(f"it has a line of more than {_LONGEST_LINE:,} bytes")
    if rest:
        yield rest


def _files(root: Path) -> Iterator[Path | SetAside]:
    return (each for each in (walk(root) if root.is_dir() else [root]) if isinstance(each, Path | SetAside))


def _channel(*places: str) -> str:
    return next((match[1] for place in places if (match := _CHANNEL.match(place))), "IRC")
