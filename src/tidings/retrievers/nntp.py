"""Newsgroups, and the lists that are served as such (RFC 3977, with RFC 4642 and 4643 for signing in)."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import Annotated
from urllib.parse import unquote

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.fetching import about
from tidings.model import Checkpoint, Expected, Item, Json, SetAside, Step
from tidings.retrievers.mail import Mail, MailBackend, read_mail
from tidings.retrievers.mail.session import Answer, Session, SessionOptions

_ADDRESS = re.compile(r"(nntps?|s?news)://([^/?#]+)/([^/?#]+)(?:/\d*)?", re.IGNORECASE)
_WITH_CONTENT = ("220", "224")
_NO_SUCH_ARTICLE = ("420", "423", "430")
_BATCH = 200
_OVERVIEW_SPAN = 100_000


class NNTPOptions(SessionOptions, frozen=True):
    host: Annotated[str, about("The news server, as HOST or HOST:PORT")]
    group: Annotated[str, about("The newsgroup")]
    offset: Annotated[int, about("Start at the article with this number")] = 0
    tls: Annotated[bool, about("Use TLS from the start, as on port 563", route=True)] = False


class LastArticle(Checkpoint, frozen=True):
    number: int


class NewsSession(Session):
    ports = (119, 563)

    def greet(self) -> None:
        self._expect(self.read_line(), "200", "201")
        self.converse(["MODE READER"])  # some servers need it, and the others do not mind
        if not self.options.username:
            return
        if not self.is_encrypted and self.converse(["STARTTLS"])[0].line.startswith("382"):
            self.encrypt()
        self.require_privacy()
        (answer,) = self.converse([f"AUTHINFO USER {self.options.username}"])
        if answer.line.startswith("381"):
            (answer,) = self.converse([f"AUTHINFO PASS {self.options.password or self.options.token or ''}"])
        if not answer.line.startswith(("281", "500")):  # the last has no accounts at all
            raise Denied(f"{self.name} refused to sign in ({answer.line[:200]}); check the credentials")

    def converse(self, commands: Sequence[str]) -> list[Answer]:
        self.send(*commands)
        answers = []
        for _ in commands:
            line = self.read_line()
            answers.append(Answer(line, self._read_content() if line.startswith(_WITH_CONTENT) else None))
            if line.startswith("400"):  # the server is about to hang up
                self._expect(line)
        return answers

    def farewell(self) -> str:
        return "QUIT"

    def select(self, group: str) -> tuple[int, int, int]:
        """About how many articles there are, and the lowest and highest of their numbers."""
        (answer,) = self.ask(f"GROUP {group}")
        if answer.line.startswith("411"):
            raise NotFound(f"{self.name} has no group {group}")
        count, low, high = map(int, self._expect(answer.line, r"211 \d+ \d+ \d+").split()[1:4])
        return count, low, high

    def numbers(self, span: range) -> list[int]:
        """Those that have an article."""
        (answer,) = self.ask(f"XOVER {span[0]}-{span[-1]}")
        self._expect(answer.line, "224", *_NO_SUCH_ARTICLE)
        return sorted(map(int, re.findall(rb"(?m)^\d+", answer.content or b"")))

    def articles(self, numbers: Sequence[int]) -> list[tuple[int, str, bytes]]:
        """The number, id and text of each that is there. public-inbox does not answer in the order asked."""
        found = []
        for line, content in self.ask(*(f"ARTICLE {number}" for number in numbers)):
            if not line.startswith(_NO_SUCH_ARTICLE):
                _, number, message_id, *_ = self._expect(line, r"220 \d+ \S").split()
                found.append((int(number), message_id, content or b""))
        return sorted(found)

    def _read_content(self) -> bytes:
        block = self.read(3) if self.comes_next(b".\r\n") else self.read_through(b"\r\n.\r\n")
        return (b"\r\n" + block)[:-5].replace(b"\r\n.", b"\r\n").replace(b"\r\n", b"\n")[1:]

    def _expect(self, line: str, *patterns: str) -> str:
        if any(re.match(pattern, line) for pattern in patterns):
            return line
        if line.startswith(("48", "502")):
            advice = "check the credentials" if self.options.username else "it may need a username and password"
            raise Denied(f"{self.name} answered {line[:200]}; {advice}")
        raise SourceError(f"{self.name} answered {line[:200]}")


class NNTP(MailBackend[NNTPOptions, LastArticle]):
    """The articles of a newsgroup."""

    categories = ("article",)
    records_replies = True

    @classmethod
    def claims(cls, url: str) -> bool:
        return url.lower().startswith(("nntp://", "nntps://", "news://", "snews://"))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            raise UsageError(f"{url} is not a newsgroup's address, such as nntps://news.example.org/comp.lang.python")
        return {"host": match[2], "group": unquote(match[3]), "tls": match[1].lower() in ("nntps", "snews")}

    @cached_property
    def origin(self) -> str:
        return f"{self.options.host}-{self.options.group}"

    @property
    def location(self) -> str:
        return f"nntp://{self.options.host}/{self.options.group}"

    def poll(self, checkpoint: LastArticle | None) -> Iterator[Step]:
        with NewsSession(self.options.host, self.options.tls, self.options, self.context) as server:
            count, low, high = server.select(self.options.group)
            # Numbers only grow, so a lower one means that the server has numbered the group anew.
            read = checkpoint.number if checkpoint and checkpoint.number <= high else 0
            unread = range(max(low, read + 1, self.options.offset), high + 1)
            if unread:
                yield Expected(min(count, len(unread)))
            is_sparse = len(unread) > 2 * count + _BATCH
            for start in range(0, len(unread), _OVERVIEW_SPAN):
                span = unread[start : start + _OVERVIEW_SPAN]
                numbers = server.numbers(span) if is_sparse else span
                for batch in batched(numbers, _BATCH):
                    articles = server.articles(batch)
                    yield from (self._item(*article) for article in articles)
                    if articles:  # a number past the last of them may be given out, with its article still to come
                        yield LastArticle(articles[-1][0])

    def _item(self, number: int, message_id: str, raw: bytes) -> Item | SetAside:
        mail = read_mail(raw, f"article {number} of {self.options.group}")
        if not isinstance(mail, Mail):
            return mail
        mail.data.update(message_id=message_id, offset=number)
        item = self.mail_item(mail, self.context.now)
        item["offset"] = number
        return item

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["message_id"])

    def search_fields(self, data: Json) -> Json:
        return {"newsgroups": data.get("Newsgroups")}
