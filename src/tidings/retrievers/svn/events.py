"""A revision, as an event."""

import re
from collections.abc import Iterator

from tidings.model import Artifact, Event, Identity, Item, Json
from tidings.retrievers.sites import realm

_BRANCH = re.compile(r"(?:^|/)(?:(trunk)|branches/([^/]+))(?:/|$)")


def revision_event(item: Item) -> Event:
    data, root = item.data, item.hints["root"]
    message, author = data["message"].strip(), data["author"]
    names = [path["path"].lstrip("/") or "/" for path in data["paths"]]
    branches = {match and (match[1] or match[2]) for match in map(_BRANCH.search, names)}
    page = item.hints.get("page")
    host = realm(root) or "svn"
    return Event(
        type="SVN_REVISION",
        title=message.partition("\n")[0].strip() or f"r{data['revision']}",
        time=item["updated_on"],
        content="\n\n".join(filter(None, (message, "\n".join(_described(data["paths"]))))),
        link=page and page.replace("{revision}", str(data["revision"])),
        author=Identity(host, None, author if "@" in author else None, author) if author else None,
        artifacts=tuple(Artifact(root, "file", name) for name in names),
        branch=branches.pop() if len(branches) == 1 else None,
    )


def _described(paths: list[Json]) -> Iterator[str]:
    """In git's letters, where R is a rename. Subversion's R, a replacement, is then a change."""
    deleted = {path["path"] for path in paths if path["action"] == "D"}
    copied = {path.get("copyfrom_path") for path in paths}
    for path in paths:
        name, old = path["path"].lstrip("/") or "/", path.get("copyfrom_path")
        if old:
            yield f"{'R' if old in deleted else 'C'} {old.lstrip('/') or '/'} → {name}"
        elif path["action"] != "D" or path["path"] not in copied:
            yield f"{path['action'].replace('R', 'M')} {name}"
