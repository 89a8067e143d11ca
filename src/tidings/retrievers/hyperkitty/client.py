"""HyperKitty's API, which tells what has arrived, and its export, which gives mail by its Date."""

import re
from collections.abc import Iterator

from tidings.errors import Denied, Unreachable, UsageError
from tidings.model import Json, Reply, SetAside
from tidings.retrievers.hyperkitty.days import DAY, EVER, Days
from tidings.retrievers.mail import Mail
from tidings.retrievers.mail.archives import ArchiveClient, BadArchive, mails_in

ADDRESS = re.compile(r"(https?://[^?#]*?)/list/([^/?#@]+(?:@|%40)[^/?#@]+)(.*)", re.IGNORECASE)


class HyperKittyClient(ArchiveClient):
    def arrivals(self, limit: int, offset: int = 0) -> tuple[int, list[Json]]:
        """How many mails the list has, and some of them, latest arrival first."""
        site, name, _ = address_parts(self.base_url)
        page = self.get_json(f"{site}/api/list/{name}/emails/", {"format": "json", "limit": limit, "offset": offset})
        return page["count"], page["results"]

    def export(self, days: Days) -> Reply | Unreachable:
        site, name, _ = address_parts(self.base_url)
        try:
            return self.get(f"{site}/list/{name}/export/{days[0]}.mbox.gz", {"start": days[0], "end": days[1]})
        except Unreachable as failure:  # the server breaks off at a mail that it cannot write
            if "cut short" not in str(failure):
                raise
            return failure

    def can_export(self) -> bool:
        """Whether an export that has no mail in it comes whole."""
        try:
            list(exported_mails(self.export((EVER[0], EVER[0] + DAY))))
        except BadArchive:
            return False
        return True

    def check(self, reply: Reply) -> None:
        if reply.status == 400 and b"disabled" in reply.body:
            raise Denied(f"{self.base_url} has its export switched off; read the list with imap instead")
        super().check(reply)


def address_parts(url: str) -> tuple[str, str, str]:
    if not (match := ADDRESS.fullmatch(url)):
        raise UsageError(f"{url} is not a list's archive, such as https://example.org/archives/list/dev@example.org/")
    return match[1], match[2], match[3]


def exported_mails(export: Reply | Unreachable) -> Iterator[Mail | SetAside]:
    if isinstance(export, Unreachable):
        raise BadArchive("the archive is cut off")
    return mails_in(export)
