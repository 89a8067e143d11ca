"""A real PostgreSQL."""

import signal
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.servers import UNPRIVILEGED, Process, free_port, open_folder, require


class Postgres(Process):
    @classmethod
    @contextmanager
    def running(cls, *settings):
        """`settings` are as in postgresql.conf. By default it does not wait for the disk."""
        programs = require(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None), "PostgreSQL").parent
        with open_folder() as folder:
            data, port = folder / "data", free_port()
            flags = "-U", "tidings", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"
            subprocess.run(
                [programs / "initdb", data, *flags], cwd=folder, check=True, capture_output=True, **UNPRIVILEGED
            )
            command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""]
            command += [f"--{each}" for each in settings or ["fsync=off"]]
            server = cls(command, port, folder / "log", cwd=folder, **UNPRIVILEGED)
            server.ready, server.numbers = server.accepts, count()
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def stop(self, how=signal.SIGQUIT):
        super().stop(how)

    def url(self, name):
        return f"postgresql://tidings@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def accepts(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    @contextmanager
    def database(self, template_name="template1"):
        """The URL of a new copy of the database `template_name`, which is empty by default."""
        name = f"test_{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template_name}")
        yield self.url(name)
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")
