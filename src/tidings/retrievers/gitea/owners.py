"""The sources that a repository stands for, and the repositories of an organisation or a user."""

from collections.abc import Iterator
from contextlib import suppress

from tidings.errors import Unreachable
from tidings.model import Found, Json
from tidings.retrievers.forges import Repository, options_for_server, sources_of
from tidings.retrievers.gitea.client import PAGE_SIZE, GiteaClient
from tidings.retrievers.records import members


def parts(client: GiteaClient, server: str, path: str) -> list[Found]:
    found = {}
    with suppress(Unreachable):  # a source may be added while its server is away
        found = client.get_json(f"repos/{path}")
    return _repository(found, f"{server}/{path}", path.partition("/")[2]).sources("gitea", options_for_server(server))


def sources(client: GiteaClient, server: str, owner: str) -> Iterator[Found]:
    listed = (
        _repository(each, f"{server}/{each['full_name']}", each["full_name"].replace("/", "-"))
        for reply in client.pages(f"users/{owner}/repos", {"limit": PAGE_SIZE})
        for each in members(client, reply)
    )
    return sources_of(listed, client.context.memory, "gitea", options_for_server(server))


def _repository(found: Json, url: str, name: str) -> Repository:
    categories = {}
    if found.get("has_issues", True) and not found.get("external_tracker"):
        categories["issue"] = "issues"
    if found.get("has_pull_requests", True):
        categories["pull_request"] = "pulls"
    return Repository(found.get("id"), url, name, "/commit/{commit}", categories)
