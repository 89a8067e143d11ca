"""A real Redis and a real OpenSearch, and the processes of a cluster."""

import os
import shutil
import signal
from contextlib import contextmanager
from itertools import count

import urllib3

from tests.support.command import Tidings, eventually
from tests.support.servers import INSTALLED, UNPRIVILEGED, Process, free_port, open_folder, program, require


@contextmanager
def running_redis():
    with open_folder() as folder:
        port = free_port()
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
        with Process(command, port, folder / "log") as server:
            server.url = f"redis://127.0.0.1:{port}/0"
            yield server


class OpenSearch(Process):
    @classmethod
    @contextmanager
    def running(cls):
        home = require(INSTALLED / "opensearch" / "libexec" / "opensearch", "OpenSearch")
        with open_folder() as folder:
            port, config = free_port(), shutil.copytree(home / "config", folder / "config")
            settings = {
                "network.host": "127.0.0.1",
                "http.port": port,
                "transport.port": free_port(),
                "discovery.type": "single-node",
                "path.data": folder / "data",
                "path.logs": folder / "logs",
                "http.max_content_length": "10mb",
                "cluster.routing.allocation.disk.threshold_enabled": "false",
            }
            (config / "opensearch.yml").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
            options = (config / "jvm.options").read_text().splitlines(keepends=True)
            (config / "jvm.options").write_text(
                "".join(line for line in options if "logs/" not in line and "HeapDump" not in line)
            )
            for path in config, *config.rglob("*"):
                path.chmod(0o777)
            environment = os.environ | {
                "OPENSEARCH_JAVA_HOME": str(INSTALLED / "opensearch" / "lib" / "jvm"),
                "OPENSEARCH_PATH_CONF": str(config),
                "OPENSEARCH_TMPDIR": str(folder),
                "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            }
            server = cls(
                [home / "bin" / "opensearch"], port, folder / "log", env=environment, cwd=folder, **UNPRIVILEGED
            )
            server.url, server.numbers, server.ready = f"http://127.0.0.1:{port}", count(), server.is_up
            with server:
                yield server

    def is_up(self):
        try:
            return self.ask("GET", "/_cluster/health?wait_for_status=yellow").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def ask(self, method, path, body=None):
        return urllib3.request(method, self.url + path, json=body, retries=False, timeout=60)

    def new_name(self):
        return f"test{next(self.numbers)}"

    def documents(self, alias, query=None):
        """What a reader finds, or nothing while there is no such alias."""
        self.ask("POST", f"/{alias}/_refresh")
        found = self.ask("POST", f"/{alias}/_search", {"size": 10_000, "query": query or {"match_all": {}}})
        return [hit["_source"] for hit in found.json()["hits"]["hits"]] if found.status == 200 else []


@contextmanager
def worker(data, *arguments, env=None):
    """A `tidings worker` with a data folder of its own, as if on another machine."""
    log = data.with_name(f"{data.name}.log")
    with log.open("wb") as output:
        process = Tidings(data).start("worker", *arguments, env=env, stderr=output)
    try:
        eventually(lambda: "Working on" in log.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
