"""Access tokens for the web server. Only their digests are kept."""

import hashlib
import secrets
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select

from tidings.errors import UsageError
from tidings.store.dialects import now
from tidings.store.tables import tokens

Role = Literal["read", "admin"]


class Token(Struct, frozen=True):
    name: str
    digest: str
    role: Role
    created_at: float


def digest_of(secret: str) -> str:
    """Tokens are long and random, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create(db: Connection, name: str, role: Role) -> str:
    """Make a token and return its secret, which cannot be had again."""
    if db.scalar(select(tokens.c.name).where(tokens.c.name == name)):
        raise UsageError(f"there is already a token named {name!r}")
    secret = f"tidings_{secrets.token_hex(24)}"
    db.execute(insert(tokens).values(name=name, digest=digest_of(secret), role=role, created_at=now()))
    return secret


def revoke(db: Connection, name: str) -> None:
    if not db.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
        raise UsageError(f"there is no token named {name!r}; `tidings tokens` lists them")


def all_tokens(db: Connection) -> list[Token]:
    return [Token(*row) for row in db.execute(select(tokens).order_by(tokens.c.name))]
