"""Events as an Atom feed (RFC 4287), with tombstones (RFC 6721)."""

import time
import uuid
from collections.abc import Iterator, Sequence

from tidings.model import PublishedEvent
from tidings.outputs.xml import DECLARATION, escape
from tidings.times import iso


def is_web_link(link: str | None) -> bool:
    """Whether a link is safe to offer for a click. Sources can give any text, `javascript:` included."""
    return (link or "").lower().startswith(("http://", "https://"))


def feed(events: Sequence[PublishedEvent], title: str, address: str, page: str) -> Iterator[str]:
    """The feed that is served at `address`, and that people read at `page`."""
    yield (
        f'{DECLARATION}<feed xmlns="http://www.w3.org/2005/Atom" xmlns:at="http://purl.org/atompub/tombstones/1.0">\n'
        f"  <id>{uuid.uuid5(uuid.NAMESPACE_URL, address).urn}</id>\n"
        f"  <title>{escape(title)}</title>\n"
        f"  <updated>{max((event.time for event in events), default=iso(time.time()))}</updated>\n"
        f'  <link rel="self" type="application/atom+xml" href="{escape(address)}"/>\n'
        f'  <link rel="alternate" type="text/html" href="{escape(page)}"/>\n'
    )
    # Atom's schema wants extensions before the first entry. A reader heeds a tombstone that is as late as its entry.
    for event in events:
        if event.withdrawn:
            yield f'  <at:deleted-entry ref="{_id(event)}" when="{event.time}"/>\n'
    yield from (_entry(event) for event in events if not event.withdrawn)
    yield "</feed>\n"


def _entry(event: PublishedEvent) -> str:
    author = (event.author.name or event.author.username) if event.author else event.source
    link = f'    <link href="{escape(event.link)}"/>\n' if is_web_link(event.link) else ""
    return (
        "  <entry>\n"
        f"    <id>{_id(event)}</id>\n"
        f'    <title type="text">{escape(event.title)}</title>\n'
        f"    <updated>{event.time}</updated>\n"
        f"    <author><name>{escape(author)}</name></author>\n"
        f"{link}"
        f'    <category term="{escape(event.type)}"/>\n'
        f'    <category term="{escape(event.source)}"/>\n'
        f'    <content type="text">{escape(event.content)}</content>\n'
        "  </entry>\n"
    )


def _id(event: PublishedEvent) -> str:
    return uuid.UUID(event.id).urn
