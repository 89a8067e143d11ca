"""Whole pages with their histories, as Perceval gives them, from one listing of the wiki's revisions."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter

import msgspec

from tidings.model import Json
from tidings.retrievers.mediawiki.client import PROPERTIES, MediaWikiClient
from tidings.text import to_json
from tidings.times import epoch, iso


def changed_pages(client: MediaWikiClient, namespaces: Sequence[int], since: float) -> Iterator[Json]:
    """Each page that has a revision at or after `since`, with all its revisions."""
    question = {"list": "allrevisions", "arvdir": "newer", "arvlimit": "max", "arvprop": PROPERTIES}
    question |= {"arvstart": iso(since), "arvnamespace": "|".join(map(str, namespaces))}
    # A page's revisions are strewn over the whole listing, which may not fit in memory.
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE parts (page_id, part)")
        for answer in client.continued(question):
            rows = [(part["pageid"], to_json(part)) for part in answer.get("allrevisions", ())]
            scratch.executemany("INSERT INTO parts VALUES (?, ?)", rows)
        for page_id, group in groupby(scratch.execute("SELECT * FROM parts ORDER BY page_id, rowid"), itemgetter(0)):
            parts: list[Json] = [msgspec.json.decode(part) for _, part in group]
            if since and parts[0]["revisions"][0].get("parentid"):
                parts = list(client.history(page_id))
            if revisions := [revision for part in parts for revision in part["revisions"]]:
                yield parts[-1] | {"revisions": revisions, "update": epoch(revisions[-1]["timestamp"])}
