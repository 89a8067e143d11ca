"""`tidings fetch` in this process, for comparing with Perceval's output."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tidings.fetching import Context, registry


def fetched(backend, *arguments):
    retriever = registry.load(backend)
    command = retriever.command(retriever)
    with TemporaryDirectory() as folder:
        output = Path(folder, "items")
        flags = [*map(str, arguments), "--json-line", "-o", str(output)]
        command.run(command.setup_cmd_parser().parse_args(flags), Context())
        return [json.loads(line) for line in output.read_bytes().splitlines()]


def by_uuid(items):
    """Without the fields that tell who read them, and when."""
    return {item["uuid"]: item | {"timestamp": None, "perceval_version": None} for item in items}
