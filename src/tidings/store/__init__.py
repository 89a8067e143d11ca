"""Everything Tidings knows, in SQL. Modules here are functions over a connection that `Store` hands out."""

from tidings.store.database import Store

__all__ = ["Store"]
