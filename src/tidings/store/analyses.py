"""Finding the sources of code analyses, whose items have no events to lead to them."""

from sqlalchemy import Connection, select

from tidings.store.tables import sources


def sources_of_type(db: Connection, source_type: str) -> dict[str, int]:
    """Their ids, by name."""
    query = select(sources.c.name, sources.c.id).where(sources.c.type == source_type, ~sources.c.removed)
    return dict(db.execute(query.order_by(sources.c.name)).all())
