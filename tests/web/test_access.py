import logging
from base64 import b64encode

import pytest

from tests.web.support import RunningServer, event, messages

GUARDED = ["/", "/events", "/events/stream", "/items", "/openapi.json", "/page/pulse", "/static/page.js", "/nothing"]
PROXIED = ["Forwarded", "Via", "X-Real-IP", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(token):
    return {"Authorization": f"Basic {b64encode(f'reader:{token}'.encode()).decode()}"}


def sign_in(server, token, origin=None):
    return server.request("/sign-in?q=x", {"Origin": origin or server.url}, "POST", f"token={token}")


def cookie(server, token):
    return {"Cookie": sign_in(server, token).headers["Set-Cookie"].partition(";")[0]}


@pytest.fixture
def exposed(store):
    started = RunningServer(store, loopback=False).start()
    yield started
    started.stop()


def test_loopback_needs_no_token(server):
    for host in f"127.0.0.1:{server.port}", "LOCALHOST:9000", "[::1]:8080", "localhost":
        assert server.request("/events", {"Host": host, "Origin": f"http://{host}"}).status == 200


def test_loopback_refuses_foreign_and_proxied_requests(server):
    hosts = ["example.org", "localhost.example.org", "127.0.0.1.example.org", "example.org#@localhost", "[", ""]
    origins = ["https://example.org", "null", "http://127.0.0.1:1", f"{server.url}.example.org"]
    for headers in [
        *({"Host": host} for host in hosts),
        *({"Origin": origin} for origin in origins),
        *({name: "127.0.0.1"} for name in PROXIED),
    ]:
        assert {server.request(path, headers).status for path in [*GUARDED, "/health"]} == {403}, headers


def test_any_other_address_needs_a_token_even_before_one_exists(exposed):
    assert {exposed.request(path).status for path in GUARDED} == {401}
    assert exposed.request("/health", {"Host": "example.org"}).status == 200
    assert b"tidings tokens add" in exposed.request("/").data
    assert exposed.request("/events", bearer(exposed.token())).status == 200


def test_once_a_token_exists_loopback_needs_it(server, shop):
    shop.poll(event("Private"))
    token = server.token()
    for path in [*GUARDED, "/health/../events", "/sign-in/../events", f"/?token={token}", f"/events?token={token}"]:
        reply = server.request(path)
        assert reply.status == 401, path
        assert b"Private" not in reply.data
        assert token.encode() not in reply.data
    assert server.request("/health").status == 200
    for wrong in bearer(token[:-1]), bearer(""), basic("é"), {"Authorization": "Basic é!"}:
        assert server.request("/events", wrong).status == 401


def test_a_token_works_in_three_ways_and_through_proxies(server):
    token = server.token()
    elsewhere = {"Host": "tidings.example.org"} | dict.fromkeys(PROXIED, "192.0.2.1")
    for headers in bearer(token), basic(token), cookie(server, token):
        assert server.request("/events", headers | elsewhere).status == 200


def test_a_feed_names_the_address_that_its_reader_used(server):
    headers = bearer(server.token()) | {"Host": "tidings.example.org", "X-Forwarded-Proto": "https"}
    assert b'href="https://tidings.example.org/"' in server.request("/events?format=atom", headers).data
    for host in "my_box:8080", "[::1]:8080":
        assert (
            f'href="https://{host}/"'.encode() in server.request("/events?format=atom", headers | {"Host": host}).data
        )
    for host in "[", '"<', "a:b", "":
        assert server.request("/events?format=atom", headers | {"Host": host}).status < 500


def test_feed_readers_are_asked_for_a_password_and_browsers_are_not(server):
    server.token()
    assert server.request("/events?format=atom").headers["WWW-Authenticate"].startswith("Basic ")
    for path in "/", "/page/sources", "/favicon.ico":
        assert server.request(path).headers["WWW-Authenticate"].startswith("Bearer ")


def test_signing_in(server):
    token = server.token()
    reply = sign_in(server, token)
    assert (reply.status, reply.headers["Location"]) == (303, "./?q=x")
    attributes = reply.headers["Set-Cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax"} <= set(attributes)
    assert "secure" not in attributes
    assert "Secure" in sign_in(server, token, server.url.replace("http", "https")).headers["Set-Cookie"]
    for refused, status in (sign_in(server, "wrong"), 401), (sign_in(server, token, "https://example.org"), 403):
        assert (refused.status, refused.headers.get("Set-Cookie")) == (status, None)


def test_only_an_admin_on_this_site_may_change_things(server):
    reader, admin = server.token(), server.token("boss", "admin")
    own, foreign = {"Origin": server.url}, {"Origin": "https://example.org"}
    admitted = 405  # the gate let it through to a route that only reads
    for headers, status in [
        ({}, 401),
        (bearer(reader), 403),
        (cookie(server, reader) | own, 403),
        (bearer(admin), admitted),
        (basic(admin), admitted),
        (basic(admin) | foreign, 403),
        (cookie(server, admin), 403),
        (cookie(server, admin) | foreign, 403),
        (cookie(server, admin) | own, admitted),
        (cookie(server, admin) | foreign | {"Sec-Fetch-Site": "same-origin"}, admitted),
    ]:
        assert {server.request("/events", headers, method).status for method in ("POST", "DELETE")} == {status}, headers


def test_a_revoked_token_hears_nothing_more(server, shop):
    server.token("other")
    headers = bearer(server.token())
    with server.begin("/events?wait=60", headers) as poll:
        server.await_waiter()
        with server.begin("/events/stream", headers) as connection:
            stream = connection.getresponse()
            stream.readline()
            server.revoke()
            assert server.request("/events", headers).status == 401
            shop.poll(event("Secret"))
            assert list(messages(stream)) == []
            assert poll.getresponse().status == 401


def test_a_quiet_stream_ends_when_the_first_token_is_made(server, monkeypatch):
    monkeypatch.setattr("tidings.web.visit.HOLD_SECONDS", 0.05)
    with server.begin("/events/stream") as connection:
        stream = connection.getresponse()
        server.token()
        assert list(messages(stream)) == []


def test_no_token_is_logged(server, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.INFO, "urllib3")
    caplog.handler.setLevel(logging.DEBUG)
    token = server.token()
    for headers in bearer(token), cookie(server, token), {}:
        server.request(f"/events?token={token}&after=x", headers)
    assert token not in caplog.text


def test_every_reply_is_protected(server):
    replies = [server.request(path) for path in ("/", "/events", "/events?after=x", "/static/page.js", "/nothing")]
    for reply in [*replies, server.request("/", {"Via": "proxy"})]:
        policy = reply.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert (reply.headers["X-Content-Type-Options"], reply.headers["Referrer-Policy"]) == ("nosniff", "no-referrer")


def test_files_outside_the_static_folder_are_not_served(server):
    for path in (
        "/static/../app.py",
        "/static/%2e%2e/app.py",
        "/static/..%2fapp.py",
        "/static/%00",
        f"/static/{'a' * 300}",
    ):
        with server.begin(path) as connection:
            assert connection.getresponse().status == 404, path


def test_a_large_body_is_refused(server):
    server.token()
    assert sign_in(server, "x" * 70_000).status == 413
