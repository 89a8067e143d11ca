"""Scratch git repositories."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

AUTHOR = "Ines Vale <ines@example.org>"
ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, path, *init_arguments):
        self.path = path
        self.clock = datetime(2024, 1, 1, 10, tzinfo=UTC)
        path.mkdir(parents=True, exist_ok=True)
        if not any(path.iterdir()):
            self.git("init", "-q", "-b", "main", *init_arguments)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def git(self, *arguments, author=AUTHOR, input=None):
        name, _, email = author.rstrip(">").partition(" <")
        signature = {"NAME": name, "EMAIL": email, "DATE": self.clock.isoformat()}
        env = ENVIRONMENT | {
            f"GIT_{role}_{part}": text for role in ("AUTHOR", "COMMITTER") for part, text in signature.items()
        }
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=self.path, env=env, input=input, capture_output=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def commit(self, message, files=None, author=AUTHOR):
        """Commit an hour after the last time. A file whose content is None is deleted."""
        self.clock += timedelta(hours=1)
        for name, content in (files or {}).items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        flags = "-q", "--allow-empty", "--allow-empty-message", "--cleanup=verbatim"
        self.git("commit", *flags, "-F", "-", author=author, input=message.encode())
        return self.git("rev-parse", "HEAD")

    def grow(self, count):
        """Many commits on main, quickly. The work tree is not updated."""
        tip = self.git("for-each-ref", "--format=%(objectname)", "refs/heads/main")
        script = []
        for number in range(count):
            self.clock += timedelta(minutes=1)
            when, author = int(self.clock.timestamp()), f"Dev {number % 7} <dev{number % 7}@example.org>"
            script += [
                f"commit refs/heads/main\ncommitter {author} {when} +0000\ndata <<END\nChange at {when}\nEND\n",
                f"from {tip}\n" if tip and not number else "",
                f"M 644 inline src/file{number % 11}.txt\ndata <<END\n{when}\nEND\n\n",
            ]
        self.git("fast-import", "--quiet", input="".join(script).encode())
