"""A commit as an event."""

from functools import lru_cache

from tidings.model import Artifact, Event, Identity, Item, Json


def commit_event(item: Item) -> Event:
    data, hints = item.data, item.hints
    message = hints.get("message") or data.get("message", "")
    author = _identity(hints.get("author") or data["Author"])
    others = [_identity(each) for each in (*data.get("Co-authored-by", ()), data["Commit"]) if each != data["Author"]]
    # What a merge only carries over was changed by the commits that it merges.
    files = [file for file in data["files"] if "action" in file] if "Merge" in data else data["files"]
    listing = "\n".join(map(_described, files))
    scope = _scope(hints["home"], item["origin"])
    return Event(
        type="GIT_COMMIT",
        title=message.lstrip().partition("\n")[0].strip(),
        time=item["updated_on"],
        content=f"{message}\n\n{listing}" if message and listing else message or listing,
        link=hints["page"].replace("{commit}", data["commit"]) if hints.get("page") else None,
        author=author,
        participants=tuple(each for each in dict.fromkeys(others) if each and each != author) if others else (),
        artifacts=tuple([Artifact(scope, "file", path) for path in _touched(files)]),
        branch=hints.get("branch"),
    )


def _scope(home: str, origin: str) -> str:
    """Its web address, which is also the scope of a pull request's files. Only a local path has none."""
    return home if home.startswith("/") else f"http://{home}" if origin.startswith("http:") else f"https://{home}"


@lru_cache(1024)
def _identity(person: str) -> Identity | None:
    name, _, rest = person.partition("<")
    name, email = name.strip(), rest.partition(">")[0].strip()
    return Identity("git", name or None, email or None) if name or email else None


def _touched(files: list[Json]) -> dict[str, None]:
    """The paths, each once. A copy leaves its source alone."""
    paths: dict[str, None] = {}
    for file in files:
        if "newfile" in file:
            paths[file["newfile"]] = None
        if "newfile" not in file or not file.get("action", "").startswith("C"):
            paths[file["file"]] = None
    return paths


def _described(file: Json) -> str:
    line = f"{file.get('action', 'M')[0]} {file['file']}"
    if "newfile" in file:
        line += f" → {file['newfile']}"
    return line if file.get("added", "-") == "-" else f"{line} (+{file['added']} -{file['removed']})"
