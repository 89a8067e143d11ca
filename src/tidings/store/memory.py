"""What a source's polls keep beside its items: named values."""

from collections.abc import Iterable, Mapping
from itertools import batched

from sqlalchemy import Connection, bindparam, select

from tidings.store import bulk
from tidings.store.database import IN_CLAUSE_SIZE
from tidings.store.encoding import indexable
from tidings.store.tables import memory

# Built once, since a poll may ask for every item, and building a query costs more than running it.
_VALUE = select(memory.c.value).where(memory.c.source_id == bindparam("source_id"), memory.c.name == bindparam("name"))


def get(db: Connection, source_id: int, name: str) -> bytes | None:
    value: bytes | None = db.scalar(_VALUE, {"source_id": source_id, "name": indexable(name)})
    return value


def get_many(db: Connection, source_id: int, names: Iterable[str]) -> dict[str, bytes]:
    asked = {indexable(name): name for name in names}
    query = select(memory.c.name, memory.c.value).where(memory.c.source_id == source_id)
    return {
        asked[name]: value
        for some in batched(asked, IN_CLAUSE_SIZE)
        for name, value in db.execute(query.where(memory.c.name.in_(some)))
    }


def put(db: Connection, source_id: int, values: Mapping[str, bytes]) -> None:
    bulk.overwrite(db, memory, [(source_id, indexable(name), value) for name, value in values.items()])
