from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from tidings.credentials import split_credentials
from tidings.errors import SourceError
from tidings.fetching.addresses import host_and_path, host_name, is_web, joined, same_server, with_parameters

hosts = st.sampled_from(["example.org", "Example.ORG", "127.0.0.1", "[::1]"])
ports = st.sampled_from(["", ":8080"])
words = st.text("abc-._~", min_size=1, max_size=6)
scraps = st.lists(st.sampled_from(["http://", "//", *"a1:/@?#[]%. \\"])).map("".join)


@given(st.sampled_from(["https", "ssh", "git+ssh"]), st.sampled_from(["", "me@", "me:pw@"]), hosts, ports, words)
def test_an_address_comes_apart_as_it_was_put_together(scheme, user, host, port, path):
    url = f"{scheme}://{user}{host}{port}/{path}?at=other@host/x#top"
    assert host_and_path(url) == (host.lower() + port, path)
    assert host_name(url) == host.lower()


@given(scraps)
def test_any_link_gives_a_web_address_or_a_clear_error(link):
    base = "http://example.org/a/"
    with suppress(SourceError):
        url = joined(base, link)
        assert is_web(url)
        assert "#" not in url
        if same_server(base, url):
            assert host_name(url) == "example.org"


@given(st.dictionaries(words, words), words)
def test_a_secret_parameter_goes_in_once_and_comes_out_again(public, secret):
    url = with_parameters("http://example.org/feed", "&".join(map("=".join, public.items())))
    signed = with_parameters(with_parameters(url, "token=old"), f"token={secret}")
    assert split_credentials(signed) == (url, {"secret_query": f"token={secret}"})
