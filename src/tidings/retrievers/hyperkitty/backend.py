"""Polling a HyperKitty archive: which days have new mail, and exporting those."""

import hashlib
from base64 import b32encode
from collections.abc import Generator, Iterable, Iterator
from statistics import median_high

from msgspec.structs import replace

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.model import Checkpoint, Event, Expected, Item, Json, Recovered, SetAside, Step
from tidings.retrievers.hyperkitty.client import ADDRESS, HyperKittyClient, address_parts, exported_mails
from tidings.retrievers.hyperkitty.days import DAY, EVER, Days, all_days, covering, day_of, halves
from tidings.retrievers.mail import Mail, MailBackend
from tidings.retrievers.mail.archives import ArchiveOptions, BadArchive
from tidings.retrievers.mail.message import mail_key
from tidings.text import to_json
from tidings.times import epoch

_MAILS_IN_AN_EXPORT = 500
_LISTED_AT_ONCE = (10, 100, 1000)
_SECONDS_BETWEEN_SWEEPS = 86400


class Arrivals(Checkpoint, frozen=True):
    """The mail up to the `newest`, `count` in all, is stored once the `unread` days are."""

    newest: str = ""
    count: int = 0
    unread: list[Days] = []  # noqa: RUF012 - msgspec copies it
    broken: list[Days] = []  # noqa: RUF012
    """Those of the unread whose export has broken off."""
    swept: float = 0
    """Without the API: when everything was last read."""


class HyperKitty(MailBackend[ArchiveOptions, Arrivals]):
    """The mail in a HyperKitty archive, as Mailman 3 keeps it."""

    @classmethod
    def claims(cls, url: str) -> bool:
        match = ADDRESS.fullmatch(url)
        return match is not None and "/feed" not in match[3]

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, name, rest = address_parts(url)
        if "/feed" in rest:
            raise UsageError(f"{url} is a list's feed, and not its archive")
        return {"url": url if rest in ("", "/") else f"{site}/list/{name}/"}

    def poll(self, checkpoint: Arrivals | None) -> Iterator[Step]:
        client = HyperKittyClient(self.origin, self.options, self.context)
        before = checkpoint or Arrivals()
        try:
            planned = self._plan(client, before)
        except NotFound, Denied:
            client.get(self.origin)  # so that a list that is missing or private says so
            planned = self._plan_blindly(before)
        yield from (Recovered(self._where(days)) for days in before.broken if days not in planned.unread)
        self._reached = replace(planned, broken=[days for days in before.broken if days in planned.unread])
        yield self._reached
        if planned.count > before.count:
            yield Expected(planned.count - before.count)
        damaged = yield from self._read(client, planned.unread)
        failures = {days: damage for days, damage in damaged.items() if days not in before.broken}
        # What breaks off twice may hold a mail that the server cannot write. Halving finds its day, and frees the rest.
        suspects = [days for days in damaged if days in before.broken and halves(days)]
        if suspects and not client.can_export():
            failures, suspects = damaged, []
        while suspects:
            parts = [half for days in suspects for half in halves(days)]
            yield from (Recovered(self._where(days)) for days in suspects)
            yield self._replaced(suspects, parts)
            damaged = yield from self._read(client, parts)
            suspects = [days for days in damaged if halves(days)]
            failures |= {days: damage for days, damage in damaged.items() if days not in suspects}
        for days, damage in failures.items():
            raise SourceError(f"cannot read {self._where(days)}: {damage}")

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        """An export addresses every mail to the list alone."""
        return [replace(event, participants=()) for event in super().events(item, previous)]

    def _read(self, client: HyperKittyClient, periods: list[Days]) -> Generator[Step, None, dict[Days, str]]:
        """Export these, and return what is wrong with those that stay unread."""
        damaged = {}
        for days, export in zip(periods, client.each(client.export, periods), strict=True):
            try:
                yield from (self._item(mail) if isinstance(mail, Mail) else mail for mail in exported_mails(export))
            except BadArchive as damage:
                damaged[days] = str(damage)
                yield SetAside(self._where(days), str(damage))
                self._reached = replace(self._reached, broken=sorted({*self._reached.broken, days}))
                yield self._reached
            else:
                if days in self._reached.broken:
                    yield Recovered(self._where(days))
                yield self._replaced([days], [])
        return damaged

    def _replaced(self, done: list[Days], instead: list[Days]) -> Arrivals:
        """`instead` are parts of a broken period, and count as broken until they are read."""
        unread, broken = (
            [days for days in dict.fromkeys(periods + instead) if days not in done]
            for periods in (self._reached.unread, self._reached.broken)
        )
        self._reached = replace(self._reached, unread=unread, broken=broken)
        return self._reached

    def _where(self, days: Days) -> str:
        return f"the mail of {self.origin} from {days[0]} to {days[1] - DAY}"

    def _plan(self, client: HyperKittyClient, before: Arrivals) -> Arrivals:
        """Add the days on which new mail is dated to those that are unread, or all days if that cannot be told."""
        for limit in _LISTED_AT_ONCE:
            count, latest = client.arrivals(limit)
            if not latest:
                return Arrivals()
            ids = [mail["message_id_hash"] for mail in latest]
            if before.newest in ids or not before.newest or len(latest) < limit:
                break
        # Imported mail is listed as if it had arrived long ago, and shows only in the count.
        if before.newest in ids and count <= before.count + (new := ids.index(before.newest)):
            days = covering([epoch(mail["date"]) for mail in latest[:new]])
            return Arrivals(ids[0], count, self._wanted([*before.unread, *days]))
        if count <= _MAILS_IN_AN_EXPORT:
            return Arrivals(ids[0], count, self._wanted([EVER]))
        _, oldest = client.arrivals(_LISTED_AT_ONCE[0], count - _LISTED_AT_ONCE[0])
        first, last = _median_time(oldest), _median_time(latest)
        return Arrivals(ids[0], count, self._wanted(all_days(first, last, count // _MAILS_IN_AN_EXPORT + 1)))

    def _plan_blindly(self, before: Arrivals) -> Arrivals:
        """Where the API is closed: the last month on each poll, and everything once a day."""
        now = self.context.now
        if now - before.swept > _SECONDS_BETWEEN_SWEEPS:
            return Arrivals(unread=self._wanted(all_days(now - 20 * 365 * 86400, now, 20)), swept=now)
        return replace(before, unread=self._wanted([*before.unread, (day_of(now) - 31 * DAY, EVER[1])]))

    def _wanted(self, periods: list[Days]) -> list[Days]:
        first, last = day_of(self._window[0]), day_of(self._window[1]) + DAY
        clipped = ((max(start, first), min(end, last)) for start, end in periods)
        return [(start, end) for start, end in dict.fromkeys(clipped) if start < end]

    def _item(self, mail: Mail) -> Item:
        """Each export builds the message anew, with other boundaries, so its key leaves the raw bytes out."""
        key = mail_key(mail.id, hashlib.sha256(to_json([mail.time, mail.data["body"]])).hexdigest())
        page = b32encode(hashlib.sha1(mail.id[1:-1].encode(errors="replace")).digest()).decode()
        site, name, _ = address_parts(self.origin)
        return self.mail_item(replace(mail, key=key), self.context.now, f"{site}/list/{name}/message/{page}/")


def _median_time(mails: list[Json]) -> float:
    """A Date may be anything that its sender's clock said."""
    return median_high([epoch(mail["date"]) for mail in mails] or [0])
