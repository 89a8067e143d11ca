"""A client of the task API."""

from urllib.parse import quote

import urllib3

from tests.support.command import eventually


def feed_task(name, url, **more):
    return {"task_id": name, "backend": "rss", "category": "entry", "backend_args": {"url": url}} | more


class Api:
    def __init__(self, url):
        self.url = url

    def send(self, method, path, body=None, status=200, **settings):
        reply = urllib3.request(method, self.url + path, json=body, retries=False, timeout=60, **settings)
        assert reply.status == status, reply.data
        return reply.json() if reply.headers.get("Content-Type") == "application/json" else reply.data.decode()

    def get(self, path, status=200):
        return self.send("GET", path, status=status)

    def add(self, *tasks, status=200):
        return self.send("POST", "/add", {"tasks": tasks}, status)

    def task(self, name):
        return self.get(f"/task/{quote(name, safe='')}")

    def until(self, name, status):
        """The task, once it has this status."""
        return eventually(lambda: (task := self.task(name))["status"] == status and task, 60)

    def edit(self, name, status=200, **changes):
        return self.send("PATCH", f"/sources/{quote(name, safe='')}", changes, status)

    def events(self, query=""):
        return self.get(f"/events?format=json&limit=1000&{query}")["events"]
