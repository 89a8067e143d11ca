"""Whole trees in the store, where an item holds only the results that differ from those of an earlier item."""

from collections.abc import Iterable

from tidings.errors import NotFound
from tidings.model import Json


def difference(base: str | None, changed: dict[str, Json], removed: list[str]) -> Json:
    # A list, because a search index would make a field of every key.
    listed = [{"file_path": path, **result} for path, result in changed.items()]
    return {"base": base, "changed": listed, "removed": removed}


def whole_tree(items: Iterable[Json], commit: str) -> list[Json]:
    """The result for every file of a commit, from one source's stored items."""
    differences = {item["data"]["commit"]: item["data"]["tree"] for item in items if "tree" in item["data"]}
    files: dict[str, Json | None] = {}
    at = commit
    while at:
        if at not in differences:
            raise NotFound(f"these items hold no analysis of the whole tree of {at}")
        for result in differences[at]["changed"]:
            files.setdefault(result["file_path"], result)
        for path in differences[at]["removed"]:
            files.setdefault(path, None)
        at = differences[at]["base"]
    return [result for path in sorted(files) if (result := files[path])]
