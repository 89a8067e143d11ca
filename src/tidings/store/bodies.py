"""The JSON of items and events, compressed several to a row.

An event repeats its item, and an item its neighbours, so bodies take a third of the room in a pack, or less.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import batched, groupby
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from tidings.store import bulk
from tidings.store.database import execute_many, take_positions
from tidings.store.encoding import pack, unpack
from tidings.store.keyed import with_keys
from tidings.store.tables import packs

# Reading one body unpacks them all, which at this size takes about 30 microseconds.
_FULL_BYTES = 32 << 10
_MOST_BYTES = 256 << 10  # bodies that belong together stay together up to this size
_PLACES = 1024  # a body's id is its pack's times this, plus its place there
_READ_AT_ONCE = 50  # packs

# PostgreSQL would otherwise send them in hexadecimal, at twice the cost.
_PACKS = select(packs.c.id, packs.c.bodies).execution_options(binary=True)
_unpacked = partial(unpack, kind=list[bytes])


class Pack(NamedTuple):
    stored: bytes
    held: int  # how many bodies


def packed(groups: Iterable[Sequence[bytes]]) -> list[Pack]:
    """The bodies of a group are much alike."""
    filled: list[list[bytes]] = []
    size = _FULL_BYTES
    for group in groups:
        is_full = size >= _FULL_BYTES
        for body in group:
            if is_full or size + len(body) > _MOST_BYTES or len(filled[-1]) == _PLACES:
                filled.append([])
                size, is_full = 0, False
            filled[-1].append(body)
            size += len(body)
    return [Pack(pack(bodies), len(bodies)) for bodies in filled]


def put(db: Connection, new: Sequence[Pack]) -> list[int]:
    """Store packs, and give each body's id."""
    numbered = list(zip(take_positions(db, "packs", len(new)), new, strict=True))
    bulk.insert(db, packs, [(pack_id, each.stored) for pack_id, each in numbered])
    return [pack_id * _PLACES + place for pack_id, each in numbered for place in range(each.held)]


def get(db: Connection, body_ids: Sequence[int]) -> Iterator[bytes]:
    """The bodies in the order given, each unpacked only when it is reached."""
    runs = [(pack_id, list(run)) for pack_id, run in groupby(body_ids, lambda each: each // _PLACES)]
    for some in batched(runs, _READ_AT_ONCE):
        stored = dict(with_keys(db, _PACKS, packs.c.id, {pack_id for pack_id, _ in some}))
        unpacked = lru_cache(16)(_unpacked)
        for pack_id, run in some:
            bodies = unpacked(stored[pack_id])
            yield from (bodies[each % _PLACES] for each in run)


def one(db: Connection, body_id: int) -> bytes:
    return next(get(db, [body_id]))


def erase(db: Connection, body_ids: Iterable[int]) -> None:
    """Each leaves a gap, so that the others of its pack keep their ids."""
    gone = defaultdict[int, set[int]](set)
    for each in body_ids:
        gone[each // _PLACES].add(each % _PLACES)
    changed, emptied = [], []
    for pack_id, stored in with_keys(db, _PACKS, packs.c.id, gone):
        left = [b"" if place in gone[pack_id] else body for place, body in enumerate(_unpacked(stored))]
        if any(left):
            changed.append({"which": pack_id, "bodies": pack(left)})
        else:
            emptied.append((pack_id,))
    execute_many(db, update(packs).where(packs.c.id == bindparam("which")), changed)
    bulk.delete(db, packs, emptied)
