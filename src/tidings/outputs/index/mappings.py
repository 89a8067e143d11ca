"""How the indexes are laid out, and how a user's file changes that."""

import json
from pathlib import Path

from tidings.errors import UsageError
from tidings.model import Json

_KEYWORD = {"type": "keyword", "ignore_above": 2000}  # a longer one would make the engine refuse its document
_TEXT = {"type": "text"}
_SECTIONS = ("settings", "mappings", "properties")


def _fields(kind: str | Json, *names: str) -> Json:
    return dict.fromkeys(names, {"type": kind} if isinstance(kind, str) else kind)


_ITEMS = {
    "date_detection": False,
    "dynamic_templates": [
        {f"search_fields_{kind}": {"path_match": "search_fields.*", "match_mapping_type": kind, "mapping": _KEYWORD}}
        for kind in ("string", "long", "double", "boolean")
    ],
    "properties": {
        **_fields(_KEYWORD, "source", "backend_name", "backend_version", "perceval_version", "graal_version"),
        **_fields(_KEYWORD, "origin", "uuid", "category", "tag", "offset", "classified_fields_filtered"),
        **_fields({"type": "double", "ignore_malformed": True}, "timestamp", "updated_on"),
        **_fields("long", "position"),
        "data": {"type": "object", "enabled": False},  # services' fields are countless, and clash with one another
        # A dated document's own fields stand beside the envelope's. Any others are mapped as they come.
        **_fields(_KEYWORD, "filetype", "language", "rulename", "url"),
        **_fields({"type": "date", "ignore_malformed": True}, "session_date", "downloaded_at"),
        "content": _TEXT,
        "filesize": {"type": "long"},
        "latest": {"type": "boolean"},
    },
}
_EVENTS = {
    "dynamic": False,
    "properties": {
        **_fields(_KEYWORD, "id", "type", "source", "project", "item", "link", "thread", "branch"),
        **_fields(_TEXT, "title", "content"),
        "position": {"type": "long"},
        "time": {"type": "date"},
        "author": {"properties": _fields(_KEYWORD, "person", "username", "name", "email")},
        "participants": {"properties": _fields(_KEYWORD, "name", "email")},
        "artifacts": {"properties": _fields(_KEYWORD, "kind", "name")},
    },
}
_BUILT_IN: dict[str, Json] = {"items": _ITEMS, "events": _EVENTS}


def read_overrides(path: Path) -> dict[str, Json]:
    """A file's settings and mappings for each kind of index. One that names no kind is for the items."""
    try:
        written = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None
    by_kind = written if isinstance(written, dict) and written.keys() <= _BUILT_IN.keys() else {"items": written}
    for body in by_kind.values():
        if not (isinstance(body, dict) and all(isinstance(body.get(key, {}), dict) for key in _SECTIONS)):
            raise UsageError(f'{path} must hold an object such as {{"mappings": {{"properties": {{...}}}}}}')
    return {
        kind: body if body.keys() & {"mappings", "settings"} else {"mappings": body} for kind, body in by_kind.items()
    }


def definition(kind: str, override: Json) -> Json:
    """The body that creates an index. A field in the override takes the place of the built-in one."""
    ours, theirs = _BUILT_IN[kind], override.get("mappings", {})
    properties = ours["properties"] | theirs.get("properties", {})
    templates = [*theirs.get("dynamic_templates", ()), *ours.get("dynamic_templates", ())]
    return override | {"mappings": ours | theirs | {"properties": properties, "dynamic_templates": templates}}
