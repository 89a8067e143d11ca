"""The real Redmine, as Debian packages it."""

import os
import re
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import urllib3

from tests.support.servers import Process, free_port, open_folder, program, require
from tests.support.trackers.proxy import Proxy

CODE = Path("/usr/share/redmine")
KEY = "0123456789abcdef0123456789abcdef01234567"
_SET_UP = f"""
INSERT INTO settings (name, value) VALUES ('rest_api_enabled', '1'), ('notified_events', '--- []');
UPDATE users SET must_change_passwd = 0;
INSERT INTO tokens (user_id, action, value, created_on) VALUES (1, 'api', '{KEY}', '2024-01-01');
"""


class Tracker:
    def __init__(self, database, port, front):
        self.database, self.front, self.url = database, front, front.url
        self._server = urllib3.HTTPConnectionPool("127.0.0.1", port, timeout=120)
        self._projects = 0
        self.time, self.step = 1_700_000_000, 100

    def send(self, method, path, login="admin", **body):
        headers = {"X-Redmine-API-Key": KEY, "X-Redmine-Switch-User": login}
        reply = self._server.request(method, f"/{path}.json", json=body or None, headers=headers)
        assert reply.status < 300, reply.data
        return reply.json() if reply.data else None

    def new_project(self, public=True):
        """Start a project, which later calls mean, and give its address."""
        self._projects, self.step = self._projects + 1, 100
        self.project = f"project-{self._projects}"
        self.send("POST", "projects", project={"name": self.project, "identifier": self.project, "is_public": public})
        self.front.routes = {"*": self.front.forward}
        self.front.requests.clear()
        return f"{self.url}/projects/{self.project}"

    def new_user(self, login):
        user = {"login": login, "firstname": login.title(), "lastname": "Test", "mail": f"{login}@example.org"}
        return self.send("POST", "users", user=user | {"password": "testpw-12345", "admin": True})["user"]["id"]

    def open(self, subject, user="admin", **fields):
        issue = {"project_id": self.project, "subject": subject, **fields}
        return self._date(self.send("POST", "issues", user, issue=issue)["issue"]["id"], "created_on = {0}, ")

    def update(self, number, user="admin", **fields):
        self.send("PUT", f"issues/{number}", user, issue=fields)
        self._date(number)

    def comment(self, number, text, user="admin"):
        self.update(number, user, notes=text)

    def delete(self, number):
        self.send("DELETE", f"issues/{number}")

    def _date(self, number, also=""):
        """Move the change that was just made to the tracker's own clock, which lies in the past."""
        self.time += self.step
        time = f"datetime({self.time}, 'unixepoch')"
        self.sql(f"""
            UPDATE issues SET {also.format(time)} updated_on = {time} WHERE id = {number};
            UPDATE journals SET created_on = {time} WHERE journalized_id = {number} AND created_on > {time};
        """)
        return number

    def grow(self, count):
        return [self.open(f"Issue {number}") for number in range(count)]

    def sql(self, script):
        """For what the API cannot do, such as setting a time."""
        with closing(sqlite3.connect(self.database, timeout=60)) as database:
            database.executescript(f"PRAGMA synchronous = OFF; {script}")


@contextmanager
def running_redmine():
    settings = require(CODE / "instances" / "default" / "config" / "database.yml", "Redmine")
    port = free_port()
    with open_folder() as folder:
        tracker = Tracker(folder / "redmine.sqlite3", port, Proxy(port))
        shutil.copy(re.search(r"^ *database: *(\S+)", settings.read_text(), re.MULTILINE)[1], tracker.database)
        tracker.sql(_SET_UP)
        (folder / "Gemfile").write_text(f'eval_gemfile "{CODE}/Gemfile"\ngem "webrick"\n')  # Debian's names no server
        environment = os.environ | {
            "RAILS_ENV": "production",
            "DATABASE_URL": f"sqlite3:{tracker.database}?timeout=60000",
            "BUNDLE_GEMFILE": str(folder / "Gemfile"),
        }
        command = [program("ruby"), "bin/rails", "server", "-u", "webrick", "-b", "127.0.0.1", "-p", port]
        with Process([*command, "-P", folder / "pid"], port, folder / "log", env=environment, cwd=CODE):
            try:
                yield tracker
            finally:
                tracker.front.close()
