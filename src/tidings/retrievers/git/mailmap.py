"""A repository's .mailmap, as gitmailmap(5) describes it."""

import re

from tidings.fetching.git import BRANCHES, Reader, Refs
from tidings.model import Alias

_ENTRY = re.compile(r"([^<]*)<([^>]+)>([^<]*)<([^>]*)>")


def find(read: Reader, refs: Refs) -> str | None:
    """The id of the default branch's .mailmap, if it has one."""
    branch = refs.default or next((name for name in refs.tips if name.startswith(BRANCHES)), None)
    if branch is None:
        return None
    found, kind, *_ = read("cat-file", "--batch-check", lines=[f"{refs.tips[branch]}:.mailmap"]).decode().split()
    return found if kind == "blob" else None


def parse(content: bytes) -> list[Alias]:
    """The entries that name two addresses. One with a single address only corrects a name, and joins nobody."""
    lines = content.decode("utf-8-sig", errors="backslashreplace").split("\n")
    entries = (_ENTRY.match(line) for line in lines if not line.startswith("#"))
    return [Alias(name=entry[3].strip(), email=entry[4], proper_email=entry[2]) for entry in entries if entry]
