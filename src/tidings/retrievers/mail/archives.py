"""What the web archives of lists share: downloading an mbox, and telling a whole one from a damaged one."""

from collections.abc import Iterator
from io import BufferedReader, BytesIO
from itertools import chain
from typing import Annotated

from tidings.errors import Denied, SourceError
from tidings.fetching import WebOptions, about
from tidings.fetching.client import Client
from tidings.model import Reply, SetAside
from tidings.retrievers.mail.files import READ_ERRORS, explain, unpacked
from tidings.retrievers.mail.message import Mail, read_mail
from tidings.retrievers.mail.splitting import has_envelope, split_mbox, starts_as_mail


class ArchiveOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The address of the list's archive")]
    # Perceval downloads the archives into this folder. Here they are in the raw cache.
    dirpath: Annotated[str | None, about("", flags=("--mboxes-path",), aliases=("mboxes_path",), fetch_only=True)] = (
        None
    )


class ArchiveClient(Client):
    accept = "*/*"

    def check(self, reply: Reply) -> None:
        if reply.status in (200, 401) and _asks_for_password(reply.body):
            raise Denied(f"{reply.url} is a page to sign in; read a private list with imap, from a member's mailbox")
        super().check(reply)


class BadArchive(SourceError):
    """A download is cut off, damaged, or not mail at all."""


def mails_in(reply: Reply) -> Iterator[Mail | SetAside]:
    """The mail in an mbox, plain or packed. `BadArchive` comes after all the messages that are whole."""
    chunks = unpacked(BufferedReader(BytesIO(reply.body)), len(reply.body))
    try:
        start = next(chunks, b"")
        if start.strip() and not starts_as_mail(start) and not has_envelope(start):
            is_page = start.lstrip().startswith(b"<")
            raise BadArchive("it is a web page, perhaps to sign in, and not mail" if is_page else "it is not mail")
        for piece in split_mbox(chain([start], chunks)):
            yield read_mail(piece.raw, f"{reply.url} at byte {piece.start}", piece.end - piece.start)
    except READ_ERRORS as error:
        raise BadArchive(explain(error)) from None


def _asks_for_password(body: bytes) -> bool:
    page = body[:65536].lstrip().lower()
    return page.startswith(b"<") and any(b"type=%bpassword" % quote in page for quote in (b"", b'"', b"'"))
