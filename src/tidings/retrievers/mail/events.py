"""A mail's item, as its event."""

import re

from tidings.model import Artifact, Event, Identity, Item
from tidings.retrievers.mail.decoding import decode_words
from tidings.retrievers.mail.people import author, recipients
from tidings.text import html_to_text, one_line

_ESCAPED_FROM = re.compile(r"^>(>*From )", re.MULTILINE)
_WEB_ADDRESS = re.compile(r"https?://[^<>]+", re.IGNORECASE)
_NAMING_THE_LIST = ("list-post", "list-id", "x-beenthere", "x-mailing-list")
_DOTTED_NAME = re.compile(r"[\w.+-]+")


def mail_event(item: Item) -> Event:
    fields = {name.lower(): value for name, value in item.data.items() if isinstance(value, str)}
    fields |= item.hints.get("encoded", {})
    link = _WEB_ADDRESS.search("".join(fields.get("archived-at", "").split()))
    thread = item.hints["thread"]
    return Event(
        type="MAIL_MESSAGE",
        title=one_line(decode_words(fields.get("subject", ""))) or "(no subject)",
        time=item["updated_on"],
        content=_content(item),
        link=item.hints.get("link") or (link[0] if link else None),
        author=author(fields.get("from") or fields.get("sender", "")),
        participants=_participants(fields),
        artifacts=(Artifact(item["origin"], "thread", thread),),
        thread=thread,
    )


def _participants(fields: dict[str, str]) -> tuple[Identity, ...]:
    """The recipients, without the list that carried the mail. Its List-Id has a dot for the @ of its address."""
    people = dict.fromkeys(person for name in ("to", "cc") if name in fields for person in recipients(fields[name]))
    if not people:
        return ()
    lists = set(_DOTTED_NAME.findall(_dotted(" ".join(fields.get(name, "") for name in _NAMING_THE_LIST))))
    return tuple(person for person in people if _dotted(person.email or "") not in lists)


def _dotted(text: str) -> str:
    return text.lower().replace("@", ".")


def _content(item: Item) -> str:
    body: dict[str, str] = item.data["body"]
    if item.data["unixfrom"] is not None:
        body = {subtype: _ESCAPED_FROM.sub(r"\1", text) if ">From " in text else text for subtype, text in body.items()}
    if item.hints.get("html"):
        text = f"{html_to_text(body['html'])}\n\n{body.get('plain', '')}"
    else:
        # Other text is a patch or the like, or all there is. Storing sorts the keys, so their order cannot be used.
        subtypes = sorted(body.keys() - {"html"}, key=lambda subtype: (subtype != "plain", subtype))
        text = "\n".join(body[subtype] for subtype in subtypes)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff\n").rstrip()
