"""Columns for rebuilding events and for retrying set-aside records."""

from compression import zstd

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_BODIES_PER_PACK = 1024


def upgrade() -> None:
    op.add_column("sources", sa.Column("events_version", sa.Integer, nullable=False, server_default="1"))
    op.add_column("sources", sa.Column("rebuild_position", sa.BigInteger))
    op.add_column("sources", sa.Column("rebuild_code_digest", sa.Text))
    op.add_column("sources", sa.Column("error_streak", sa.Integer, nullable=False, server_default="0"))
    op.add_column("set_aside", sa.Column("cause", sa.SmallInteger, nullable=False, server_default="0"))
    op.add_column("set_aside", sa.Column("is_stored", sa.Boolean, nullable=False, server_default=sa.false()))
    # The default equals no digest, so every existing record is retried.
    op.add_column("set_aside", sa.Column("code_digest", sa.Text, nullable=False, server_default=""))
    is_set_aside = sa.text("state = 2")
    op.create_index(
        "items_set_aside", "items", ["source_id", "latest"], sqlite_where=is_set_aside, postgresql_where=is_set_aside
    )
    # In format 0001, a full pass deleted the notes of items that it left set aside.
    op.execute(
        "INSERT INTO set_aside (source_id, place, reason, is_stored)"
        " SELECT source_id, category || ' ' || key, 'stored, but it gives no events', true FROM items WHERE state = 2"
        " ON CONFLICT (source_id, place) DO UPDATE SET is_stored = true"
    )
    _update_branch_hints(op.get_bind())


def _update_branch_hints(db: sa.Connection) -> None:
    """Copy the branch of each restored commit's event into its item, from which a rebuild reads it.

    In format 0001, a withdrawn commit that returned on another branch got a new event and kept its item.
    An event that was stored together with its item has the body just before the item's, and is skipped.
    """
    candidates = sa.text(
        "SELECT item_versions.body_id, events.branch FROM sources"
        " JOIN items ON items.source_id = sources.id"
        " JOIN item_versions ON item_versions.position = items.latest"
        " JOIN events ON events.item_id = items.id"
        " WHERE sources.type = 'git' AND events.state = 0 AND events.body_id + 1 <> item_versions.body_id"
    )
    for body_id, branch in db.execute(candidates).all():
        pack_id, index = divmod(body_id, _BODIES_PER_PACK)
        pack = db.execute(sa.text("SELECT bodies FROM packs WHERE id = :id"), {"id": pack_id}).scalar_one()
        bodies = msgspec.msgpack.decode(zstd.decompress(pack))
        envelope, _, encoded_hints = bodies[index].partition(b"\n")
        if (hints := msgspec.json.decode(encoded_hints)).get("branch") != branch:
            bodies[index] = envelope + b"\n" + msgspec.json.encode(hints | {"branch": branch})
            pack = zstd.compress(msgspec.msgpack.encode(bodies))
            db.execute(sa.text("UPDATE packs SET bodies = :pack WHERE id = :id"), {"pack": pack, "id": pack_id})
