"""Reading git repositories, local or mirrored, with the git program."""

from tidings.fetching.git.local import is_repository, open_local
from tidings.fetching.git.mirror import Mirror
from tidings.fetching.git.program import Damaged
from tidings.fetching.git.reader import Blobs, Reader
from tidings.fetching.git.snapshot import BRANCHES, TAGS, Refs, Snapshot

__all__ = [
    "BRANCHES",
    "TAGS",
    "Blobs",
    "Damaged",
    "Mirror",
    "Reader",
    "Refs",
    "Snapshot",
    "is_repository",
    "open_local",
]
