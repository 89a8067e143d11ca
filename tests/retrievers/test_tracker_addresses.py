import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.errors import UsageError
from tidings.fetching import registry

TYPES = [
    *("github", "gitlab", "gitea", "gerrit", "launchpad", "jira", "confluence", "bugzillarest", "redmine", "trac"),
    *("phabricator", "mediawiki", "jenkins"),
]
PIECES = [
    *("/", "/", "/", "/-/", "/+/", "?", "#", "%2F", "%", "[", " ", ".", "..", "é", "a", "B-1", "7", ".git", "c", "q"),
    *("issues", "groups", "job", "wiki", "browse", "projects", "spaces", "project:", "buglist.cgi", "product="),
]
ADDRESSES = st.lists(st.sampled_from(PIECES), max_size=9).map(lambda path: "https://example.org/" + "".join(path))


@pytest.mark.parametrize("type", TYPES)
@settings(max_examples=10)
@given(st.lists(ADDRESSES, min_size=8, max_size=8))
def test_any_address_is_refused_or_names_a_source_on_its_host(type, addresses):
    retriever = registry.load(type)
    for address in addresses:
        try:
            location = retriever(**retriever.options_for(address)).location
        except UsageError:
            continue
        assert f"{location}/".startswith("https://example.org/")
