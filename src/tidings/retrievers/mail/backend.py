"""The base of the retrievers that read mail."""

from collections.abc import Iterable
from functools import cached_property

from tidings.fetching.backend import Backend
from tidings.fetching.options import Options
from tidings.model import Checkpoint, Event, Item, Json
from tidings.retrievers.mail.events import mail_event
from tidings.retrievers.mail.message import Mail, key_prefix, mail_time

_MOST_RECENT = 20_000


class MailBackend[OptionsT: Options, CheckpointT: Checkpoint](Backend[OptionsT, CheckpointT]):
    """A subclass finds messages, reads each with `read_mail`, and yields its `mail_item`."""

    categories = ("message",)

    def mail_item(self, mail: Mail, arrived: float, link: str | None = None) -> Item:
        """`arrived` is the time for a mail that tells none, and `link` is its page in an archive."""
        time = arrived if mail.time is None else mail.time
        hints = mail.hints | {"link": link} if link else mail.hints
        return self.item(mail.data, key=mail.key, updated_on=time, thread=self._thread(mail), **hints)

    def _thread(self, mail: Mail) -> str:
        """The id of the thread's first mail. Many replies name only their parent, whose item then tells."""
        recent = self._recent_threads
        if len(recent) > _MOST_RECENT:
            recent.clear()
        if mail.ancestor and mail.ancestor not in recent:
            stored = self.context.memory.item_under(self.category, key_prefix(mail.ancestor))
            recent[mail.ancestor] = stored.hints["thread"] if stored else mail.ancestor
        thread = recent[mail.id] = recent[mail.ancestor] if mail.ancestor else mail.id
        return thread

    @cached_property
    def _recent_threads(self) -> dict[str, str]:
        """By the id of a mail that this poll has come across, which spares most replies a query."""
        return {}

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return [mail_event(item)]

    def stable(self, item: Item) -> object:
        """Mail is never edited, and its key already stands for all that its author wrote."""
        return item.key

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["Message-ID"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return mail_time(data.get("Date"), data.get("Received"), data.get("unixfrom")) or 0.0
