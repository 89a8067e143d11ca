"""Asking git for commits, in the cheapest way that gives what `git log -c -M -C` would.

Threads ask for shards of them. What git said stays text until its commit's turn comes, and so takes little memory.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from tidings.errors import SourceError
from tidings.fetching import parallel
from tidings.fetching.git import Reader
from tidings.fetching.programs import LongOutput
from tidings.model import Json
from tidings.retrievers.git import signatures
from tidings.retrievers.git.commits import Commit
from tidings.retrievers.git.files import CHANGE, counted_files, merge_files, parse_files
from tidings.retrievers.git.line_counts import count_lines

SHARD_COMMITS = 300, 1000  # the fewest and the most that one git process reads
SHARD_BYTES = 8 << 20  # of its output, which is some 60,000 files

_COMMIT_FIELDS = ("%H", "%P", "%an", "%ae", "%aN <%aE>", "%ad", "%cN <%cE>", "%cd", "%B")  # as `Commit` has them
_MERGE_FIELDS = ("%H", "%p")
_LISTING = r"[\0\n]*((?::[^\0]*(?:(?<=\d)\0[^\0]*)?\0[^\0]*\0)*)"

Entry = tuple[str, ...]  # the fields asked for, and last the listing of files


class Log:
    def __init__(self, read: Reader, mailmap: str | None, *, partial: bool) -> None:
        self._read = read
        self._settings = ("-c", f"mailmap.blob={mailmap}") if mailmap else ()
        self._partial = partial

    def commits(self, ids: Collection[str]) -> Iterator[Commit]:
        return self._in_shards(ids, *SHARD_COMMITS)

    def _in_shards(self, ids: Collection[str], fewest: int, most: int) -> Iterator[Commit]:
        return chain.from_iterable(parallel.in_order(self._shard, parallel.shares(ids, fewest, most)))

    def _shard(self, ids: Sequence[str]) -> Iterator[Commit]:
        """Several threads may call this at once."""
        try:
            return self._fullest(ids)
        except LongOutput as output:
            fitting = max(len(ids) * SHARD_BYTES // (4 * output.size), 1)  # with room for uneven ones
            return self._in_shards(ids, fitting, fitting)

    def _fullest(self, ids: Sequence[str]) -> Iterator[Commit]:
        """A partial clone may have the contents that these commits need, or may not."""
        try:
            return self._commits(ids, with_contents=True)
        except SourceError:
            if not self._partial:
                raise
        return self._commits(ids, with_contents=False)

    def _commits(self, ids: Sequence[str], *, with_contents: bool) -> Iterator[Commit]:
        # Without the files' contents there are no lines to count, and only exact renames to find.
        renames = ("-M", "-C") if with_contents else ("-M100%",)
        entries = self._against_first_parents(ids, *renames, "--no-abbrev" if with_contents else "--abbrev")
        counts = count_lines(self._read, (entry[-1] for entry in entries)) if with_contents else None
        merges = self._against_all_parents(_merges_among(entries), renames)

        def commit(entry: Entry) -> Commit:
            files = counted_files(entry[-1], counts) if counts else parse_files(entry[-1])
            if entry[0] not in merges:
                return self._commit(entry, files)
            _, short_parents, listing = merges[entry[0]]
            return self._commit(entry, merge_files(files, parse_files(listing)), short_parents)

        return map(commit, entries)

    def _against_first_parents(self, ids: Sequence[str], *flags: str) -> list[Entry]:
        flags = ("--date=raw", "--diff-merges=first-parent", *flags)
        return self._entries(ids, _COMMIT_FIELDS, *flags, settings=self._settings)

    def _against_all_parents(self, ids: Sequence[str], renames: Sequence[str]) -> dict[str, Entry]:
        """Finding renames against every parent is slow, and can only matter where a merge adds or deletes a path."""
        entries = self._entries(ids, _MERGE_FIELDS, "-c", "--no-renames")
        doubtful = [
            merge
            for merge, _, listing in entries
            if any("A" in action or "D" in action for _, action, _, _ in CHANGE.findall(listing))
        ]
        return {entry[0]: entry for entry in entries + self._entries(doubtful, _MERGE_FIELDS, "-c", *renames)}

    def _entries(
        self, ids: Sequence[str], fields: Sequence[str], *flags: str, settings: Sequence[str] = ()
    ) -> list[Entry]:
        """Every field ends with a NUL, which none can hold, so nothing that an author writes can shift another."""
        if not ids:
            return []
        question = ("log", "-z", "--stdin", "--no-walk=unsorted", "--raw", "--format=" + "%x00".join(fields), *flags)
        output = self._read(*settings, *question, lines=ids, most_bytes=SHARD_BYTES if len(ids) > 1 else math.inf)
        return re.findall(r"([^\0]*)\0" * len(fields) + _LISTING, output.decode(errors="backslashreplace"))

    def _commit(self, entry: Entry, files: list[Json], short_parents: str = "") -> Commit:
        commit = Commit(*entry[:-1], files, short_parents)  # type: ignore[arg-type, call-arg]
        if not (commit.author_date and commit.commit_date):
            self._mend(commit)
        authored, committed = commit.author_date, commit.commit_date
        commit.time, commit.commit_date = signatures.spelled_out(committed)
        commit.author_date = commit.commit_date if authored == committed else signatures.spelled_out(authored)[1]
        return commit

    def _mend(self, commit: Commit) -> None:
        """Git shows nothing of a signature that lacks a part, so take what there is from the object itself."""
        header = self._read("cat-file", "commit", commit.id).partition(b"\n\n")[0].decode(errors="backslashreplace")
        author, committer = signatures.find(header, "author"), signatures.find(header, "committer")
        if not commit.author_date:
            commit.author_name, commit.author_email, commit.author = author.name, author.email, str(author)
            commit.author_date = author.date or committer.date
        if not commit.commit_date:
            commit.committer, commit.commit_date = str(committer), committer.date or author.date


class BlobLog(Log):
    """Commits whose files are all that changed since the first parent, with whole blob ids and no counts of lines."""

    def _commits(self, ids: Sequence[str], *, with_contents: bool) -> Iterator[Commit]:
        entries = self._against_first_parents(ids, "-M" if with_contents else "-M100%", "--no-abbrev")
        merges = self._entries(_merges_among(entries), _MERGE_FIELDS, "--no-patch")
        short_parents = {merge: parents for merge, parents, _ in merges}
        return (self._commit(entry, parse_files(entry[-1]), short_parents.get(entry[0], "")) for entry in entries)


def _merges_among(entries: list[Entry]) -> list[str]:
    return [entry[0] for entry in entries if " " in entry[1]]
