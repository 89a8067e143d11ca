"""Reading a store through the documented command line, Python API and HTTP API. Every result is comparable JSON."""

import json
import tempfile
from pathlib import Path

from tests.support.api import Api

FILTERS = (
    *("q=timeout", "q=CAFE", 'q="connection reset"', "q=edited", "q=parking", "q=carried", "q=forgotten"),
    *("person=vale", "team=core", "artifact=basket.py", "type=CHAT_MESSAGE", "source=removed", "until=2024-01-01"),
)
REPLAY_SCRIPT = """
import json, os, pathlib, sys
from tidings.retrievers.rss import RSS
from tidings.store import Store
from tidings.store.recordings import StoreArchive

data_directory = pathlib.Path(os.environ["TIDINGS_DATA"])
print(json.dumps(list(RSS(sys.argv[1]).fetch_from_cache(archive=StoreArchive(Store(data_directory))))))
"""


class AuthenticatedApi(Api):
    def __init__(self, url, token):
        super().__init__(url)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(self, method, path, body=None, status=200):
        return super().send(method, path, body, status, headers=self.headers)

    def read_log(self, name, query=""):
        """Follow `/events` or `/items`, as `name` says, from position 0 to the end."""
        records, position = [], 0
        while (response := self.get(f"/{name}?format=json&after={position}&{query}"))[name]:
            records += response[name]
            position = response["next"]
        return records


def read_sources(installation):
    # `waits_in` depends on the time of the call: it is set once a source is due.
    return [status | {"waits_in": None} for status in installation.get_statuses().values()]


def read_exported_documents(installation):
    """Return the path and the hexadecimal content of each exported file."""
    with tempfile.TemporaryDirectory() as output_directory:
        installation("documents", "export", output_directory, "--all-versions", "--text")
        paths = sorted(path for path in Path(output_directory).rglob("*") if path.is_file())
        return [[str(path.relative_to(output_directory)), path.read_bytes().hex()] for path in paths]


def replay_feed(installation, url):
    """Return the replayed items without `timestamp`, which is the time of the replay."""
    return [item | {"timestamp": None} for item in json.loads(installation.run_python(REPLAY_SCRIPT, url))]


COMMAND_READERS = {
    "sources": read_sources,
    "events": lambda installation: installation.events(),
    "items": lambda installation: installation.lines("items"),
    "item_versions": lambda installation: installation.lines("items", "--all-versions"),
    "people": lambda installation: installation.lines("people", "--format", "jsonl"),
    "documents": lambda installation: installation.lines("documents", "--format", "jsonl"),
    "document_files": read_exported_documents,
    "document_diff": lambda installation: installation("documents", "diff", "2025-03-04", "1", "2").stdout,
}
HTTP_READERS = {
    "event_log": lambda api: api.read_log("events"),
    "item_log": lambda api: api.read_log("items"),
    "filtered_events": lambda api: {query: api.read_log("events", query) for query in FILTERS},
}
