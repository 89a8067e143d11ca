"""The sources that a project stands for, and the projects of a group or a user."""

from collections.abc import Iterator
from contextlib import suppress

from tidings.errors import NotFound, Unreachable
from tidings.model import Found, Json
from tidings.retrievers.forges import Repository, options_for_server, sources_of
from tidings.retrievers.gitlab.client import PAGE_SIZE, GitLabClient, id_for
from tidings.retrievers.records import members


def described(client: GitLabClient, names: str, *, is_owner: bool) -> Json:
    """The project, group or user at this path."""
    if not is_owner:
        with suppress(NotFound):
            return dict(client.get_json(f"projects/{id_for(names)}"))
    with suppress(NotFound):
        return dict(client.get_json(f"groups/{id_for(names)}", {"with_projects": "false"}))
    if is_owner and (users := client.get_json("users", {"username": names})):
        return dict(users[0])
    raise client.missing("group" if is_owner else "project", names)


def parts(client: GitLabClient, names: str) -> list[Found]:
    found, options = {}, options_for_server(client.server)
    url, name = f"{client.server}/{names}", names.rpartition("/")[2]
    with suppress(Unreachable):  # a source may be added while its server is away
        found = described(client, names, is_owner=False)
    if "full_path" in found:  # a subgroup's address looks like a project's
        return [Found("gitlab", url, name, options | {"category": "group"})]
    return _repository(found, url, name).sources("gitlab", options)


def sources(client: GitLabClient, names: str) -> Iterator[Found]:
    kind = "users" if "username" in described(client, names, is_owner=True) else "groups"
    params = {"include_subgroups": "true", "with_shared": "false", "order_by": "id", "sort": "asc"}
    listed = (
        _repository(each, f"{client.server}/{path}", path.replace("/", "-"))
        for reply in client.pages(f"{kind}/{id_for(names)}/projects", params | {"per_page": PAGE_SIZE})
        for each in members(client, reply)
        for path in [each["path_with_namespace"]]
    )
    return sources_of(listed, client.context.memory, "gitlab", options_for_server(client.server))


def _repository(found: Json, url: str, name: str) -> Repository:
    # Without a token GitLab does not say which are switched on.
    features = {"issue": "issues", "merge_request": "merge-requests"}
    categories = {category: suffix for category, suffix in features.items() if found.get(f"{category}s_enabled", True)}
    return Repository(found.get("id"), url, name, "/-/commit/{commit}", categories)
