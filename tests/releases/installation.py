"""One version of Tidings on one store, run in subprocesses only."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, nullcontext

from tests.support.command import Tidings


class Installation(Tidings):
    """`python` selects the version, by default the present code. With no `database_url`, the store is on SQLite."""

    def __init__(self, data_directory, database_url=None, python=sys.executable):
        super().__init__(data_directory)
        self.database_url, self.python = database_url, python
        self.program = [python, "-m", "tidings"]

    def environment(self, env=None):
        """Inherit no setting, proxy or PYTHONPATH: the `isolated` fixture does not cover module-scoped fixtures."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.data.parent),
            "GIT_CONFIG_NOSYSTEM": "1",
            "TIDINGS_DATA": str(self.data),
            **({"TIDINGS_DATABASE": self.database_url} if self.database_url else {}),
            **(env or {}),
        }

    def run_python(self, code, *arguments):
        """Return the standard output of `code`."""
        command = [self.python, "-P", "-c", code, *arguments]
        result = subprocess.run(
            command, env=self.environment(), capture_output=True, text=True, timeout=120, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get_statuses(self):
        """Return the records of `tidings sources` by source name."""
        return {status["source"]["name"]: status for status in self.lines("sources", "--format", "jsonl")}


@contextmanager
def copy_store(installation, data_directory, postgres, python=sys.executable):
    """Yield an `Installation` of `python` on a copy of the data directory and database of `installation`."""
    shutil.copytree(installation.data, data_directory)
    template_name = installation.database_url and installation.database_url.rpartition("/")[2]
    with postgres.database(template_name) if template_name else nullcontext() as database_url:
        yield Installation(data_directory, database_url, python)
