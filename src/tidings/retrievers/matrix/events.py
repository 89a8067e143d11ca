"""The parts of a Matrix event."""

import re
from urllib.parse import unquote

from tidings.model import Json

USER = re.compile(r"(?<!\w)@[\w.=/+-]{1,255}:[\w.-]{0,254}\w(?::\d{1,5})?", re.ASCII)
_QUOTED_REPLY = re.compile(r"\A(?:>.*\n)+\n")
_MOST_MENTIONS = 50  # each may cost a request, and spam names whole rooms


def _at(value: object, *path: str) -> Json:
    """The object at a path. Anyone in a room can send any shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def content_of(event: Json) -> Json:
    return _at(event, "content")


def relation_of(event: Json) -> Json:
    return _at(event, "content", "m.relates_to")


def latest_edit(message: Json) -> Json:
    return _at(message, "unsigned", "m.relations", "m.replace")


def edited(original: Json, edit: Json) -> Json:
    """The message with its latest edit, in the form in which servers bundle them. Only its sender can edit it."""
    latest = latest_edit(original)
    is_later = not content_of(latest) or edit.get("origin_server_ts", 0) >= latest.get("origin_server_ts", 0)
    if is_later and edit.get("sender") == original.get("sender") and _at(edit, "content", "m.new_content"):
        return original | {"unsigned": {"m.relations": {"m.replace": edit}}}
    return original


def shown(message: Json) -> Json:
    return _at(latest_edit(message) or message, "content", "m.new_content") or content_of(message)


def text_of(message: Json) -> str:
    body = str(shown(message).get("body") or "")
    return _QUOTED_REPLY.sub("", body) if "m.in_reply_to" in relation_of(message) else body


def people_in(message: Json) -> list[str]:
    """Its sender, and then those whom it mentions."""
    content = shown(message)
    pills = re.findall(r'href="https://matrix\.to/#/([^"]+)', str(content.get("formatted_body")))
    mentions = f"{_at(content, 'm.mentions').get('user_ids')} {unquote(' '.join(pills))} {text_of(message)}"
    return [message.get("sender", ""), *list(dict.fromkeys(USER.findall(mentions)))[:_MOST_MENTIONS]]
