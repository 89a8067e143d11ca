"""A real Gitea, filled through its own API."""

import os
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from itertools import count

import urllib3

from tests.support.servers import INSTALLED, UNPRIVILEGED, Process, free_port, open_folder, require

PASSWORD = "testpw-12345"

_SETTINGS = """WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[api]
MAX_RESPONSE_ITEMS = {page_size}
[security]
INSTALL_LOCK = true
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """`token` is that of the administrator, alice."""

    def __init__(self, url, token, folder):
        self.url, self.token, self.database = url, token, folder / "gitea.db"
        self._numbers = count(1)

    def api(self, method, path, as_user=None, /, **body):
        headers = {"Authorization": f"token {self.token}"} | ({"Sudo": as_user} if as_user else {})
        reply = urllib3.request(method, f"{self.url}/api/v1/{path}", json=body or None, headers=headers, timeout=120)
        assert reply.status < 300, (reply.status, reply.data)
        return reply.json() if reply.data else None

    def user(self, stem="user"):
        """The login of a new user."""
        login = f"{stem}{next(self._numbers)}"
        account = {"username": login, "email": f"{login}@example.org", "password": PASSWORD}
        return self.api("POST", "admin/users", **account, full_name=login.title(), must_change_password=False)["login"]

    def repository(self, organisation=None, **settings):
        """A new repository. With `auto_init=True` it has a commit on main."""
        settings = {"name": f"repo{next(self._numbers)}", "default_branch": "main"} | settings
        made = self.api("POST", f"orgs/{organisation}/repos" if organisation else "user/repos", **settings)
        return GiteaRepository(self, made["full_name"])


class GiteaRepository:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"{server.url}/{name}"
        self._branches = (f"work{number}" for number in count(1))

    def api(self, method, path="", as_user=None, /, **body):
        return self.server.api(method, f"repos/{self.name}/{path}".rstrip("/"), as_user, **body)

    def issue(self, title="A bug", as_user=None, **fields):
        return self.api("POST", "issues", as_user, title=title, **fields)

    def comment(self, issue, body, as_user=None):
        return self.api("POST", f"issues/{issue['number']}/comments", as_user, body=body)

    def commit(self, path, text="text\n", **fields):
        return self.api("POST", f"contents/{path}", content=b64encode(text.encode()).decode(), **fields)

    def pull_request(self, title="A change", path=None, **fields):
        branch = next(self._branches)
        self.commit(path or f"{branch}.txt", branch="main", new_branch=branch, message=title)
        return self.api("POST", "pulls", title=title, head=branch, base="main", **fields)


@contextmanager
def real_gitea(page_size=50):
    """Its webhooks may call loopback, and nothing else."""
    program = require(INSTALLED / "gitea" / "bin" / "gitea", "Gitea")
    with open_folder() as folder:
        port, user = free_port(), UNPRIVILEGED.get("user") or os.environ.get("USER", "")
        settings = folder / "app.ini"
        settings.write_text(f"RUN_USER = {user}\n" + _SETTINGS.format(folder=folder, port=port, page_size=page_size))
        settings.chmod(0o666)  # it adds its own secrets
        environment = {"HOME": str(folder), "USER": user, "PATH": f"{program.parent}:{os.defpath}"}
        command, how = [program, "-c", settings], {"env": environment, "cwd": folder, **UNPRIVILEGED}

        def gitea(*arguments):
            return subprocess.run([*command, *arguments], capture_output=True, text=True, check=True, **how).stdout

        with Process([*command, "web"], port, folder / "gitea.log", **how):
            alice = ("--username", "alice", "--password", PASSWORD, "--email", "alice@example.org")
            made = gitea("admin", "user", "create", "--admin", *alice, "--must-change-password=false", "--access-token")
            token = next(line.split()[-1] for line in made.splitlines() if line.startswith("Access token"))
            yield Gitea(f"http://127.0.0.1:{port}", token, folder)
