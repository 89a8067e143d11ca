"""A made-up mailing list, in the shapes and proportions of real ones."""

import base64
import quopri
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from email.header import Header
from email.utils import format_datetime, formataddr
from itertools import count, islice
from pathlib import Path
from textwrap import fill

_LIST = "dev@lists.example.org"
_GIVEN_NAMES = ("Ada", "Björn", "Chen", "Dmitri", "Elif", "François", "Grace", "Ines", "José", "Kwame", "Omar", "Pia")
_FAMILY_NAMES = ("Vale", "Müller", "Okafor", "Roux", "Sato", "Novak", "Singh", "Berg", "Moreau", "Khan")
_PROSE = (
    "the a of to and in that it is for on with this we should not but when after before patch release build test "
    "cache parser branch review commit thread lock memory index query server client timeout regression benchmark "
    "fails works breaks returns needs changes seems looks agree think tried merged reverted"
)
_WORDS = _PROSE.split()


@dataclass(frozen=True)
class _Sent:
    subject: str
    ids: tuple[str, ...]
    text: str


def write_mailbox(path: Path, messages: int, seed: int) -> None:
    """Write an mbox of about 6 KB a message. The same seed gives the same bytes."""
    with Path(path).open("wb") as out:
        out.writelines(islice(endless_mail(seed), messages))


def endless_mail(seed: int, with_documents: float = 0) -> Iterator[bytes]:
    """Messages as an mbox holds them. This share of them carries a document of 50 KB to 5 MB, 1 MB on average."""
    rng = random.Random(seed)
    people = [(f"{rng.choice(_GIVEN_NAMES)} {rng.choice(_FAMILY_NAMES)}", f"u{n}@example.org") for n in range(300)]
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    recent: list[_Sent] = []
    for number in count():
        moment += timedelta(seconds=rng.randrange(30, 7200))
        parent = rng.choice(recent) if recent and rng.random() < 0.75 else None
        sent = _compose(rng, f"<{number}.{rng.getrandbits(64):x}@mail.example.org>", parent)
        recent = [*recent[-40:], sent]
        sender = rng.choice(people)
        zone = timezone(timedelta(hours=rng.choice((-8, -5, 0, 1, 2, 5.5, 9))))
        subject = f"Re: {sent.subject}" if parent else sent.subject
        fields = [
            f"From {sender[1]}  {moment.ctime()}",
            *_route(rng, moment),
            f"From: {formataddr(sender)}",
            f"To: {_LIST}",
            *(["Cc: " + ",\n ".join(map(formataddr, rng.sample(people, 2)))] if rng.random() < 0.3 else []),
            f"Subject: {subject if subject.isascii() else Header(subject, 'utf-8').encode()}",
            f"Date: {format_datetime(moment.astimezone(zone))}",
            f"Message-ID: {sent.ids[-1]}",
            *([f"In-Reply-To: {parent.ids[-1]}"] if parent else []),
            *(["References: " + "\n ".join(parent.ids)] if parent and rng.random() < 0.9 else []),
            f"List-Id: Development <{_LIST.replace('@', '.')}>",
            f"List-Post: <mailto:{_LIST}>",
            f"Archived-At: <https://lists.example.org/dev/{number}>",
            "Precedence: list",
            "MIME-Version: 1.0",
        ]
        body = _body(rng, sent.text, with_documents).replace(b"\nFrom ", b"\n>From ")
        yield "\n".join(fields).encode() + b"\n" + body + b"\n"


def _compose(rng: random.Random, message_id: str, parent: _Sent | None) -> _Sent:
    paragraphs = [fill(_sentence(rng, rng.randrange(20, 90)), 72) for _ in range(rng.randrange(2, 11))]
    text = "\n\n".join(paragraphs) + rng.choice(("\n", "\n", "\n\nFrom here it looks fine.\n", "\n\nÀ bientôt\n"))
    if parent is None:
        return _Sent(f"[dev] {_sentence(rng, 6)}" + (" (café)" if rng.random() < 0.1 else ""), (message_id,), text)
    quoted = "".join(f"> {line}\n" for line in parent.text.splitlines()[:20])
    return _Sent(parent.subject, (*parent.ids[:1], *parent.ids[1:][-8:], message_id), f"{text}\n{quoted}")


def _sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words)).capitalize()


def _route(rng: random.Random, moment: datetime) -> Iterator[str]:
    yield "Return-Path: <dev-bounces@lists.example.org>"
    for hop in range(rng.randrange(3, 7), 0, -1):
        yield (
            f"Received: from mx{hop}.example.org (mx{hop}.example.org [192.0.2.{rng.randrange(255)}])\n"
            f"\tby mx{hop + 1}.example.org (Postfix) with ESMTPS id {rng.getrandbits(40):X}\n"
            f"\tfor <{_LIST}>; {format_datetime(moment + timedelta(seconds=hop))}"
        )
    signature = "\n\t".join(base64.encodebytes(rng.randbytes(256)).decode().split())
    yield f"DKIM-Signature: v=1; a=rsa-sha256; c=relaxed/relaxed; d=example.org; s=mail;\n\tb={signature}"


def _body(rng: random.Random, text: str, with_documents: float) -> bytes:
    plain = _text(rng, "plain", text)
    shape = rng.random()
    if shape < 0.2:
        html = "".join(f"<p>{paragraph.replace('>', '&gt;')}</p>\n" for paragraph in text.split("\n\n"))
        return _multipart(rng, "alternative", plain, _text(rng, "html", html))
    if shape < 0.25 + with_documents:
        size = rng.randrange(500, 12_000) if shape < 0.25 else round(50_000 * 100 ** rng.random())
        attachment = base64.encodebytes(rng.randbytes(size))
        return _multipart(rng, "mixed", plain, _part("application/octet-stream", "base64", attachment))
    return plain


def _text(rng: random.Random, subtype: str, text: str) -> bytes:
    charset = rng.choice(("utf-8", "utf-8", "iso-8859-1"))
    content = text.encode(charset)
    encoding, encode = rng.choices(
        (("8bit", bytes), ("quoted-printable", quopri.encodestring), ("base64", base64.encodebytes)), (6, 3, 1)
    )[0]
    return _part(f"text/{subtype}; charset={charset}", encoding, encode(content))


def _part(media_type: str, encoding: str, content: bytes) -> bytes:
    return f"Content-Type: {media_type}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + content


def _multipart(rng: random.Random, subtype: str, *parts: bytes) -> bytes:
    boundary = b"%024x" % rng.getrandbits(96)
    sections = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return _part(f'multipart/{subtype};\n boundary="{boundary.decode()}"', "8bit", sections + b"--%b--\n" % boundary)
