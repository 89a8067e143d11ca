"""The real Trac, filled through its own Python interface."""

import base64
import hashlib
import json
import subprocess
import time
from contextlib import contextmanager

from tests.support.servers import INSTALLED, Process, free_port, open_folder, require
from tests.support.trackers.proxy import Proxy

PASSWORD = "testpw-12345"
# Runs in Trac's own Python. Each line of its input is a list of calls.
_EDITOR = """
import json, sys
from trac.env import Environment
from trac.perm import PermissionSystem
from trac.ticket.model import Ticket
from trac.util.datefmt import to_datetime
from trac.wiki.model import WikiPage

env = Environment(sys.argv[1])

def open(time, **fields):
    ticket = Ticket(env)
    ticket.populate({"status": "new", "type": "defect", **fields})
    ticket["status"] = "new"
    ticket.insert(to_datetime(float(time)))

def change(time, number, author, comment="", **fields):
    ticket = Ticket(env, number)
    for name, value in fields.items():
        ticket[name] = value
    ticket.save_changes(author, comment, to_datetime(float(time)))

def edit(time, name, author, text, comment=""):
    page = WikiPage(env, name)
    page.text = text
    page.save(author, comment, to_datetime(float(time)))

def revoke(action):
    PermissionSystem(env).revoke_permission("anonymous", action)
    PermissionSystem(env).grant_permission("authenticated", action)

def empty():
    with env.db_transaction as db:
        for table in ("ticket", "ticket_change", "wiki"):
            db("DELETE FROM " + table)
        db("UPDATE permission SET username = 'anonymous' WHERE action LIKE '%_VIEW'")
    del PermissionSystem(env).store._all_permissions

for line in sys.stdin:
    for name, arguments in json.loads(line):
        globals()[name](**arguments)
    print(flush=True)
"""


class Project:
    def __init__(self, editor, front):
        self._editor, self.front, self.url = editor, front, front.url
        self.time = time.time() - 86400

    def grow(self, count):
        first, self.time = self.time, self.time + 10 * count
        self.do(*[("open", {"time": first + 10 * n, "summary": "Bug", "reporter": "ines"}) for n in range(count)])

    def do(self, *calls):
        print(json.dumps(calls), file=self._editor.stdin, flush=True)
        assert self._editor.stdout.readline()

    def __getattr__(self, call):
        return lambda **arguments: self.do((call, arguments))


@contextmanager
def running_trac():
    programs, port = require(INSTALLED / "trac" / "bin", "Trac"), free_port()
    with open_folder() as folder:
        home, users = folder / "trac", folder / "users"
        create = [programs / "trac-admin", home, "initenv", "Engine", "sqlite:db/trac.db"]
        subprocess.run(create, capture_output=True, check=True)
        users.write_text(f"ines:{{SHA}}{base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()}\n")
        serve = [programs / "tracd", "-s", "-b", "127.0.0.1", "-p", port, f"--basic-auth=*,{users},Engine", home]
        edit = [programs / "python", "-W", "ignore", "-c", _EDITOR, home]
        with (
            Process(serve, port, folder / "log"),
            subprocess.Popen(edit, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as editor,
        ):
            project = Project(editor, Proxy(port))
            try:
                yield project
            finally:
                project.front.close()
