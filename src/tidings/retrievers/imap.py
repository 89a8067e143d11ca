"""A mailbox that is subscribed to a list (RFC 3501). It is opened read-only, and nothing is marked as seen."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Annotated
from urllib.parse import unquote

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.fetching import about
from tidings.model import Checkpoint, Expected, Json, Step
from tidings.retrievers.dates import parse_date
from tidings.retrievers.mail import Mail, MailBackend, read_mail
from tidings.retrievers.mail.message import MAX_MESSAGE_BYTES
from tidings.retrievers.mail.session import Answer, Session, SessionOptions

_ADDRESS = re.compile(r"imap(s?)://([^/?#]+)(?:/(.*?))?/?", re.IGNORECASE)
_LITERAL = re.compile(r"\{(\d+)\}$")
_TAG = "t"
_BATCH = 200
_BATCH_BYTES = 8 << 20


class IMAPOptions(SessionOptions, frozen=True):
    url: Annotated[str, about("The mailbox, as imaps://HOST/FOLDER")]


class LastMessage(Checkpoint, frozen=True):
    validity: int
    """The mailbox's UIDVALIDITY. When it changes, so may every UID."""
    uid: int


class MailSession(Session):
    ports = (143, 993)

    def greet(self) -> None:
        greeting = self.read_line()
        if greeting.upper().startswith("* PREAUTH"):
            return
        if not greeting.upper().startswith("* OK"):
            raise SourceError(f"{self.name} answered {greeting[:200]}")
        options = self.options
        if not self.is_encrypted and _is_ok(self.converse(["STARTTLS"])):
            self.encrypt()
        if options.username:
            self.require_privacy()
        answers = self._sign_in(options.username or "anonymous", options.password or "anonymous")
        if not _is_ok(answers):
            advice = "check the credentials" if options.username else "it may need a username and password"
            raise Denied(f"{self.name} refused to sign in ({_complaint(answers)}); {advice}")

    def _sign_in(self, username: str, password: str) -> list[Answer]:
        if self.options.username and self.options.token:
            mechanism, proof = "XOAUTH2", f"user={username}\1auth=Bearer {self.options.token}\1\1"
        elif not (username + password).isascii():  # which LOGIN cannot carry
            mechanism, proof = "PLAIN", f"\0{username}\0{password}"
        else:
            return self.converse([f"LOGIN {_quoted(username)} {_quoted(password)}"])
        answers = self.converse([f"AUTHENTICATE {mechanism}"])
        for response in b64encode(proof.encode()).decode(), "":  # a refusal first asks for an empty line
            if answers[-1].line.startswith("+"):
                self.send(response)
                answers = self._read_answers()
        return answers

    def converse(self, commands: Sequence[str]) -> list[Answer]:
        (command,) = commands
        self.send(f"{_TAG} {command}")
        return self._read_answers()

    def farewell(self) -> str:
        return f"{_TAG} LOGOUT"

    def examine(self, mailbox: str) -> tuple[int, int | None, int | None]:
        """Open a mailbox, and give its UIDVALIDITY, its next UID and how many messages it has."""
        answers = self.ask(f"EXAMINE {_quoted(_modified_utf7(mailbox))}")
        if not _is_ok(answers):
            raise NotFound(f"{self.name} cannot open the mailbox {mailbox}: {_complaint(answers)}")
        status = "\n".join(answer.line for answer in answers)
        return (
            _number(r"UIDVALIDITY (\d+)", status) or 0,
            _number(r"UIDNEXT (\d+)", status),
            _number(r"(\d+) EXISTS", status),
        )

    def fetch(self, uids: str, wanted: str) -> Iterator[tuple[int, Answer]]:
        answers = self.ask(f"UID FETCH {uids} (UID {wanted})")
        if not _is_ok(answers):
            raise SourceError(f"{self.name} cannot give its messages: {_complaint(answers)}")
        name = wanted.split(maxsplit=1)[0]  # another client's change of flags is told in the same form
        for answer in answers[:-1]:
            if name in answer.line.upper() and (uid := _number(r"[ (]UID (\d+)", answer.line)):
                yield uid, answer

    def _read_answers(self) -> list[Answer]:
        """Up to the line that ends the command, or that asks for more."""
        answers = []
        while True:
            line, content = self.read_line(), None
            while literal := _LITERAL.search(line):
                content = self.read(int(literal[1]))
                line = line[: literal.start()] + self.read_line()
            answers.append(Answer(line, content))
            if line.upper().startswith("* BYE"):
                raise SourceError(f"{self.name} hung up: {line[6:200]}")
            if not line.startswith("*"):
                return answers


class IMAP(MailBackend[IMAPOptions, LastMessage]):
    """The mail in an IMAP mailbox."""

    records_replies = True

    @classmethod
    def claims(cls, url: str) -> bool:
        return url.lower().startswith(("imap://", "imaps://"))

    @classmethod
    def options_for(cls, url: str) -> Json:
        _parts(url)
        return {"url": url}

    def poll(self, checkpoint: LastMessage | None) -> Iterator[Step]:
        host, tls, mailbox = _parts(self.origin)
        with MailSession(host, tls, self.options, self.context) as server:
            validity, next_uid, count = server.examine(mailbox)
            read = checkpoint.uid if checkpoint and checkpoint.validity == validity else 0
            if count == 0 or next_uid == read + 1:
                return
            # A range up to * always holds the last message, even if that is below its start.
            listed = server.fetch(f"{read + 1}:*", "RFC822.SIZE")
            sizes = {uid: _number(r"RFC822\.SIZE (\d+)", each.line) or 0 for uid, each in listed if uid > read}
            yield Expected(len(sizes))
            for batch in _batches(sizes):
                if sizes[batch[0]] > MAX_MESSAGE_BYTES:
                    messages = {batch[0]: Answer("")}
                else:
                    messages = dict(server.fetch(f"{batch[0]}:{batch[-1]}", "INTERNALDATE BODY.PEEK[]"))
                for uid, (line, raw) in sorted(messages.items()):
                    where = f"the message with UID {uid} in {mailbox}"
                    mail = read_mail((raw or b"").replace(b"\r\n", b"\n"), where, sizes.get(uid, 0))
                    yield self.mail_item(mail, parse_date(line) or self.context.now) if isinstance(mail, Mail) else mail
                yield LastMessage(validity, batch[-1])


def _parts(url: str) -> tuple[str, bool, str]:
    if not (match := _ADDRESS.fullmatch(url)):
        raise UsageError(f"{url} is not a mailbox's address, such as imaps://mail.example.org/Lists/dev")
    return match[2], bool(match[1]), unquote(match[3] or "INBOX")


def _batches(sizes: dict[int, int]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for uid in sorted(sizes):
        if batch and (len(batch) == _BATCH or total + sizes[uid] > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(uid)
        total += sizes[uid]
    if batch:
        yield batch


def _is_ok(answers: list[Answer]) -> bool:
    return answers[-1].line.upper().startswith(f"{_TAG} OK".upper())


def _complaint(answers: list[Answer]) -> str:
    return answers[-1].line.removeprefix(f"{_TAG} ")[:200]


def _number(pattern: str, text: str) -> int | None:
    match = re.search(pattern, text, re.IGNORECASE)
    return int(match[1]) if match else None


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _modified_utf7(name: str) -> str:
    """A mailbox's name as the protocol spells it (RFC 3501, 5.1.3)."""

    def encoded(run: re.Match[str]) -> str:
        return f"&{b64encode(run[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return re.sub("[^ -~]+", encoded, name.replace("&", "&-"))
