"""What a run gives each suite. A suite is a module with a function `rows(plan)`, which yields `Row`s."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

import psycopg
from sqlalchemy import make_url

from tests.support.postgres import Postgres


@dataclass(frozen=True)
class Plan:
    scratch: Path
    """Emptied after each suite. HOME and TIDINGS_DATA lie in it."""
    repositories: Sequence[Path] = ()
    many_merges: Sequence[Path] = ()
    mailboxes: Sequence[Path] = ()
    documents: Sequence[Path] = ()
    rounds: int = 1
    scale: float = 1
    postgres: str | None = None

    def size(self, usual: int) -> int:
        """How many of something to make up."""
        return max(round(usual * self.scale), 1)

    def folder(self) -> Path:
        """A new, empty one."""
        return Path(mkdtemp(dir=self.scratch))

    @contextmanager
    def databases(self) -> Iterator[Callable[[], str]]:
        """A function that gives the URL of a new PostgreSQL database, on the server named or else on one of its own."""
        with ExitStack() as stack:
            server = self.postgres or stack.enter_context(Postgres.running("shared_buffers=1GB")).url("postgres")
            owner = stack.enter_context(closing(psycopg.connect(server, autocommit=True)))

            def create() -> str:
                name = f"benchmark_{uuid4().hex}"
                owner.execute(f"CREATE DATABASE {name}")
                stack.callback(owner.execute, f"DROP DATABASE {name} WITH (FORCE)")
                return make_url(server).set(database=name).render_as_string(hide_password=False)

            yield create

    @contextmanager
    def database(self) -> Iterator[str]:
        with self.databases() as create:
            yield create()
