"""Events as XML."""

import re
from collections.abc import Iterable, Iterator

from tidings.model import PublishedEvent

DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def escape(text: str | None) -> str:
    """Text for an element or a quoted attribute. What XML 1.0 cannot hold at all becomes U+FFFD."""
    text = (text or "").replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r", "&#13;"))


def document(events: Iterable[PublishedEvent], next_position: int) -> Iterator[str]:
    yield f'{DECLARATION}<events next="{next_position}">\n'
    for event in events:
        withdrawn = ' withdrawn="true"' if event.withdrawn else ""
        yield (
            f'  <event position="{event.position}" id="{event.id}" type="{escape(event.type)}"{withdrawn}>\n'
            f"    <dataSource>{escape(event.source)}</dataSource>\n"
            f"    <title>{escape(event.title)}</title>\n"
            f"    <author>{escape(event.author.username if event.author else None)}</author>\n"
            f"    <link>{escape(event.link)}</link>\n"
            f"    <dateTime>{event.time}</dateTime>\n"
            f"    <content>{escape(event.content)}</content>\n"
            "  </event>\n"
        )
    yield "</events>\n"
