import pytest

from tests.support.github import TOKEN, Hub
from tests.support.servers import shared_data
from tidings.retrievers.github import GitHub, tokens


@pytest.fixture
def hub(site, monkeypatch):
    monkeypatch.setattr(tokens, "_refilled_at", {})
    monkeypatch.setattr(tokens, "_app_tokens", {})
    return Hub(site)


@pytest.fixture
def signed_in():
    """The settings that lead to GraphQL, whose schema the stand-in needs."""
    shared_data("github/schema.graphql")
    return {"token": TOKEN}


@pytest.fixture(params=["anonymous", "signed in"])
def either(request):
    return request.getfixturevalue("signed_in") if request.param == "signed in" else {}


def fetch(hub, category="issue", **options):
    return list(GitHub("acme", "rocket", base_url=hub.url, no_archive=True, **options).fetch(category))


def story(store):
    """Each event's type, author and content."""
    return [(event.type, event.author and event.author.username, event.content) for event in store.events()]
