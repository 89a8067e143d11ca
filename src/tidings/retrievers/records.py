"""The JSON records that services send, which may be malformed and may carry fields that change by themselves."""

from collections.abc import Collection

from tidings.errors import SourceError
from tidings.fetching.client import Client, server_time
from tidings.model import Json, Reply


def members(client: Client, reply: Reply) -> list[Json]:
    """The list that a reply should hold. Anything else is a failure, whatever its status."""
    found = client.json(reply)
    if isinstance(found, list) and all(isinstance(member, dict) for member in found):
        return found
    said = isinstance(found, dict) and (found.get("message") or found.get("error"))
    raise SourceError(f"{reply.url} sent {f'the error {said!r:.200}' if said else 'something else'} in place of a list")


def without(names: Collection[str], value: object) -> object:
    """A JSON value less the fields of these names, at any depth."""
    if isinstance(value, dict):
        return {name: without(names, member) for name, member in value.items() if name not in names}
    return [without(names, member) for member in value] if isinstance(value, list) else value


def sent_at(client: Client, reply: Reply) -> float:
    """By the server's clock, which may differ from ours."""
    return server_time(reply) or client.context.now
