import gzip
import shutil
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidings.errors import Blocked, Denied, Interrupted, NotFound, RetryAt, SourceError, TooLarge, Unreachable
from tidings.fetching import Context, WebOptions, addresses, network, pacing
from tidings.fetching.client import MAX_REFUSALS, Client, Validators
from tidings.model import Reply


def client_of(site, context=None, **options):
    return Client(site.url, WebOptions(**options), context or Context())


class Sleepless(Context):
    """Notes the pauses, without taking them."""

    def __init__(self, **fields):
        super().__init__(**fields)
        object.__setattr__(self, "pauses", [])

    def sleep(self, seconds):
        if seconds:
            self.pauses.append(seconds)


def test_it_says_who_it_is(site):
    site.routes["/"] = "{}"
    client_of(site, contact="ops@example.org").get("/", {"a": "b c", "n": [1, 2]})
    (request,) = site.requests
    assert request.headers["User-Agent"].startswith("Tidings/")
    assert "(ops@example.org)" in request.headers["User-Agent"]
    assert request.target == "/?a=b+c&n=1&n=2"


@pytest.mark.parametrize("fault", [(500, {}, ""), (503, {}, ""), None, (200, {"Content-Length": 99}, "cut")])
def test_a_passing_fault_is_retried(site, fault):
    site.in_turn("/", fault, fault, "fine")
    assert client_of(site).get("/").body == b"fine"


@pytest.mark.parametrize(
    ("answer", "error", "cause", "requests"),
    [
        ((500, {}, ""), SourceError, "500 Internal Server Error", 4),
        ((200, {"Content-Length": 99}, "cut"), Unreachable, "cut short", 4),
        ((404, {}, ""), NotFound, "404", 1),
        ((401, {}, ""), Denied, "may need a token", 1),
        ((302, {"Location": "/"}, ""), SourceError, "redirects more than", 11),
        ((302, {"Location": "file:///etc/hostname"}, ""), SourceError, "not a valid http", 1),
        ((202, {"x-amzn-waf-action": "challenge"}, ""), Blocked, "bot check", 1),
        ((200, {"Content-Type": "text/html"}, '<script src="/.within.website/x.js">'), Blocked, "bot check", 1),
    ],
)
def test_a_lasting_failure_names_its_cause(site, answer, error, cause, requests):
    site.routes["/"] = answer
    with pytest.raises(error, match=cause):
        client_of(site).get("/")
    assert len(site.requests) == requests


def test_a_silent_or_absent_server_is_given_up_on(sites):
    silent, closed = sites(), sites()
    silent.routes["/"] = silent.stall
    closed.close()
    with pytest.raises(Unreachable, match=r"no answer in 0\.1 s"):
        client_of(silent, timeout=0.1).get("/")
    with pytest.raises(Unreachable, match="refused"):
        client_of(closed).get("/")


@pytest.mark.parametrize(("status", "asked"), [(429, "120"), (403, "120")])
def test_a_long_pause_frees_a_job_and_holds_for_the_whole_account(site, status, asked):
    site.in_turn("/", (status, {"Retry-After": asked}, ""), "fine")
    for _ in range(2):
        with pytest.raises(RetryAt) as paused:
            client_of(site, Context(patient=False), token="one").get("/")
        assert paused.value.time == pytest.approx(time.time() + 120, abs=10)
    assert len(site.requests) == 1
    assert client_of(site, token="another").get("/").body == b"fine"


def test_one_sources_being_unavailable_pauses_no_other(site):
    site.routes = {"/bad": (503, {"Retry-After": 3600}, ""), "/good": "fine"}
    with pytest.raises(RetryAt):
        Client(f"{site.url}/bad", WebOptions(), Context(patient=False)).get("")
    assert Client(f"{site.url}/good", WebOptions(), Context(patient=False)).get("").body == b"fine"


def test_a_short_key_is_taken_out_only_where_it_is_the_key(site):
    site.routes["/"] = "?key=DOC ?key=DOC-17 DOC"
    assert client_of(site, secret_query="key=DOC").get("/").body == b"?key=REDACTED ?key=DOC-17 DOC"


def test_a_cookie_lasts_through_redirects_on_its_own_server(sites):
    home, other = sites(), sites()
    cookie = "seen=1; Expires=Wed, 01 Jan 2031 00:00:00 GMT; Path=/"
    home.in_turn("/", (302, {"Set-Cookie": cookie, "Location": "/"}, ""), (302, {"Location": other.url}, ""))
    other.routes["/"] = ""
    client_of(home).get("/")
    assert [request.headers["Cookie"] for request in home.requests + other.requests] == [None, "seen=1", None]


def test_a_pause_can_be_a_date(site):
    site.routes["/"] = lambda request: (429, {"Retry-After": request.handler.date_time_string(time.time() + 600)}, "")
    with pytest.raises(RetryAt) as paused:
        client_of(site, Context(patient=False)).get("/")
    assert paused.value.time == pytest.approx(time.time() + 600, abs=10)


@pytest.mark.parametrize(("asked", "patient"), [(2, False), (120, True)])
def test_a_short_pause_is_sat_out_and_without_a_store_any_is(site, asked, patient):
    site.in_turn("/", (429, {"Retry-After": asked}, ""), "fine")
    context = Sleepless(patient=patient)
    assert client_of(site, context).get("/").body == b"fine"
    assert context.pauses == [pytest.approx(asked, abs=1.5)]


def test_endless_refusals_are_a_failure(site):
    site.routes["/"] = 429, {}, ""
    with pytest.raises(SourceError, match="429"):
        client_of(site, Sleepless()).get("/")
    assert len(site.requests) == MAX_REFUSALS


def test_a_pause_can_be_interrupted(site):
    context = Context()
    site.routes["/"] = lambda _: threading.Timer(0.1, context.stop.set).start() or (429, {"Retry-After": 600}, "")
    with pytest.raises(Interrupted):
        client_of(site, context).get("/")


def test_a_rate_spaces_requests(site):
    site.routes["/"], context = "", Sleepless()
    for _ in range(3):
        client_of(site, context, max_rate=0.01).get("/")
    assert context.pauses == [pytest.approx(100, abs=10), pytest.approx(200, abs=10)]


def test_a_host_gets_only_a_few_requests_at_once(site, monkeypatch):
    monkeypatch.setattr(pacing, "STALLED_SECONDS", 60)
    inside, most = set(), []

    def answer(request):
        inside.add(id(request))
        time.sleep(0.03)
        most.append(len(inside))
        inside.remove(id(request))
        return ""

    site.routes["/"] = answer
    pacing.host(site.url.removeprefix("http://"))
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: client_of(site).get("/"), range(12)))
    assert max(most) <= pacing.PARALLEL_REQUESTS


def test_conditional_requests(site):
    headers = {"ETag": '"v1"', "Last-Modified": "Tue, 02 Jan 2024 10:00:00 GMT"}
    site.in_turn("/", (200, headers, "body"), (304, {}, ""))
    client = client_of(site)
    assert client.get("/", unless=Validators.of(client.get("/"))).status == 304
    sent = site.requests[1].headers
    assert (sent["If-None-Match"], sent["If-Modified-Since"]) == tuple(headers.values())


def test_credentials_stay_with_their_server(sites):
    home, other = sites(), sites()
    home.routes["/a"] = 301, {"Location": "/b"}, ""
    home.routes["/b"] = lambda request: (302, {"Location": f"{other.url}{request.target}"}, "")
    other.routes["/b"] = 200, {"Link": f'<{other.url}/first>; rel="first", </next>; rel="next"'}, ""
    other.routes["/next"] = ""
    client = client_of(home, token="t0ken", secret_query="key=k3y")
    client.get(client.next_page(client.get("/a")))
    assert [(each.target, each.headers["Authorization"]) for each in home.requests] == [
        ("/a?key=k3y", "Bearer t0ken"),
        ("/b?key=k3y", "Bearer t0ken"),
    ]
    assert [(each.target, each.headers["Authorization"]) for each in other.requests] == [
        ("/b?key=REDACTED", None),
        ("/next", None),
    ]


def test_an_echoed_secret_is_taken_out_and_an_ordinary_word_is_not(site):
    site.routes["/"] = lambda request: (
        200,
        {"Set-Cookie": "session=1"},
        f"{request.headers['Authorization']} sunshine",
    )
    reply = client_of(site, username="ines", password="sunshine").get("/")
    assert reply.body == b"Basic REDACTED sunshine"
    assert "set-cookie" not in reply.headers


def test_a_token_cannot_add_a_header(site):
    with pytest.raises(SourceError, match="cannot carry"):
        client_of(site, token="abc\r\nX-Other: 1").get("/")
    assert not site.requests


@pytest.mark.parametrize(
    "answer", [b"x" * 5000, (200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 5000))], ids=["plain", "gzip"]
)
def test_a_reply_past_the_limit_is_refused(site, monkeypatch, answer):
    site.routes["/"] = answer
    assert len(client_of(site).get("/").body) == 5000
    monkeypatch.setattr(network, "MAX_REPLY_BYTES", 1000)
    with pytest.raises(TooLarge):
        client_of(site).get("/")


@pytest.mark.parametrize("body", ["<html>Sign in</html>", "[" * 100_000], ids=["page", "nested"])
def test_what_is_not_json_is_an_error(site, body):
    site.routes["/"] = body
    with pytest.raises(SourceError, match="where JSON was expected"):
        Client.json(client_of(site).get("/"))


def test_a_proxy_from_the_option_or_the_environment(sites, monkeypatch):
    site, proxy = sites(), sites()
    site.routes["/"], proxy.routes["/"] = "direct", "proxied"
    assert client_of(site, proxy=proxy.url.replace("://", "://u:p%40@")).get("/").body == b"proxied"
    assert proxy.requests[0].target == f"{site.url}/"
    assert proxy.requests[0].headers["Proxy-Authorization"] == f"Basic {b64encode(b'u:p@').decode()}"
    monkeypatch.setenv("http_proxy", proxy.url)
    assert client_of(site).get("/").body == b"proxied"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert client_of(site).get("/").body == b"direct"


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_certificates_are_checked(sites, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    site = sites(tls=tls)
    site.routes["/"] = "private"
    with pytest.raises(Unreachable, match="not trusted"):
        client_of(site).get("/")
    assert client_of(site, ca_file=str(certificate)).get("/").body == b"private"
    assert client_of(site, ssl_verify=False).get("/").body == b"private"
    with pytest.raises(SourceError, match="cannot read certificates"):
        client_of(site, ca_file=str(tmp_path / "missing")).get("/")


@pytest.mark.parametrize(
    ("address", "refused"),
    [("169.254.0.1", True), ("fe80::1", True), ("::ffff:169.254.0.1", True), ("127.0.0.1", False), ("::1", False)],
)
def test_link_local_addresses_are_known(address, refused):
    assert addresses.is_link_local(address) == refused


def test_a_refused_address_gets_no_request(site, monkeypatch):
    monkeypatch.setattr(addresses, "is_link_local", lambda _: True)
    with pytest.raises(SourceError, match="link-local"):
        client_of(site).get("/")
    assert not site.requests


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_sign_in_form_follows_no_redirect_to_another_server(sites, status):
    home, other = sites(), sites()
    home.routes["/login"] = status, {"Location": "/moved"}, ""
    home.routes["/moved"] = status, {"Location": other.url}, ""
    with pytest.raises(SourceError, match="add that address"):
        Client(home.url, WebOptions(), Context()).unrecorded("POST", "login", {}, b"password=hunter2")
    assert (len(home.requests), other.requests) == (2, [])


@pytest.mark.parametrize("hops", [10, 11])
def test_ten_redirects_are_followed_and_no_more(site, hops):
    site.routes = {f"/{hop}": (302, {"Location": f"/{hop - 1}"}, "") for hop in range(1, hops + 1)} | {"/0": "There"}
    with pytest.raises(SourceError, match="more than 10 times") if hops > 10 else nullcontext():
        assert Client(site.url, WebOptions(), Context()).get(f"/{hops}").body == b"There"


@given(st.permutations(["first", "prev", "next", "last"]), st.sampled_from(['"', ""]), st.text("ab=,;&", max_size=9))
def test_the_next_page_is_found_among_any_links(relations, quote, query):
    links = ", ".join(f"</{each}?q{query}>; rel={quote}{each}{quote}" for each in relations)
    assert Client.next_page(Reply("http://host/", 200, {"link": links}, b"")) == f"http://host/next?q{query}"
