"""NNTP and IMAP against scripted servers, for what public-inbox never does: accounts, TLS and faults."""

import ipaddress
import re
import socket
import socketserver
import ssl
import subprocess
import threading
from base64 import b64decode
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.mail_archives import letter
from tests.support.servers import program
from tidings.errors import Denied, Interrupted, SourceError, Unreachable, UsageError
from tidings.fetching import Context, addresses
from tidings.retrievers import imap
from tidings.retrievers.imap import IMAP
from tidings.retrievers.mail import session
from tidings.retrievers.nntp import NNTP, NewsSession

PASSWORD = 'pass "w0rd" \\ of ines'
ACCOUNT = {"username": "ines", "password": PASSWORD}
HANG_UP = object()


def on_the_wire(message):
    return message.replace(b"\n", b"\r\n")


class Scripted:
    """`replies` maps the start of a command to its reply, or to a function of the command."""

    def __init__(self, scheme, path, greeting, replies):
        self.greeting, self.replies, self.heard, self.tls, self.starts_with_tls = greeting, replies, [], None, False
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda connection, *_: self._talk(connection))
        self._server.daemon_threads, self._server.handle_error = True, lambda *_: None
        self.url = f"{scheme}://127.0.0.1:{self._server.server_address[1]}/{path}"
        self.retriever = {"nntp": NNTP, "imap": IMAP}[scheme]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def backend(self, **options):
        return self.retriever(**self.retriever.options_for(self.url) | options)

    def subjects(self, **options):
        return [item.data["Subject"] for item in self.backend(**options).fetch()]

    def _talk(self, connection):
        if self.starts_with_tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        connection.sendall(self.greeting)
        lines = connection.makefile("rb")
        while line := lines.readline():
            command = line.decode().removesuffix("\r\n").removeprefix("t ")
            self.heard.append((command, isinstance(connection, ssl.SSLSocket)))
            if command == "STARTTLS" and self.tls:
                connection.sendall(b"382 go on\r\n" if self.retriever is NNTP else b"t OK go on\r\n")
                connection = self.tls.wrap_socket(connection, server_side=True)
                lines = connection.makefile("rb")
                continue
            reply = self.replies[max((start for start in self.replies if command.startswith(start)), key=len)]
            reply = reply(command) if callable(reply) else reply
            connection.sendall(reply[0] if isinstance(reply, tuple) else reply)
            if isinstance(reply, tuple):
                return

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def news_server():
    def article(command):
        number = int(command.split()[1])
        if number not in server.messages:
            return b"423 none\r\n"
        return b"220 %d <%d@example.org>\r\n%b.\r\n" % (number, number, on_the_wire(server.messages[number]))

    def overview(command):
        low, high = map(int, command.split()[1].split("-"))
        return b"224 here\r\n%b.\r\n" % b"".join(b"%d\tx\r\n" % each for each in server.messages if low <= each <= high)

    replies = {
        "": b"500 what?\r\n",
        "AUTHINFO USER": b"381 more\r\n",
        "AUTHINFO PASS": b"481 wrong\r\n",
        f"AUTHINFO PASS {PASSWORD}": b"281 welcome\r\n",
        "GROUP": lambda _: b"211 %d %d %d dev\r\n" % (len(server.messages), min(server.messages), max(server.messages)),
        "ARTICLE": article,
        "XOVER": overview,
    }
    server = Scripted("nntp", "dev", b"200 ready\r\n", replies)
    server.reading = "ARTICLE"
    return server


def mail_server():
    def fetch(command):
        low, high = command.split()[2].replace("*", str(max(server.messages))).split(":")
        low, high = sorted((int(low), int(high)))
        reply = b"* 1 FETCH (UID 1 FLAGS (\\Seen))\r\n"
        for uid, message in server.messages.items():
            if low <= uid <= high and "BODY.PEEK[]" in command:
                raw = on_the_wire(message)
                reply += b'* 1 FETCH (INTERNALDATE " 5-May-2021 10:00:00 +0200" BODY[] {%d}\r\n%b UID %d)\r\n' % (
                    len(raw),
                    raw,
                    uid,
                )
            elif low <= uid <= high:
                reply += b"* 1 FETCH (UID %d RFC822.SIZE %d)\r\n" % (uid, len(message))
        return reply + b"t OK done\r\n"

    replies = {
        "": b"t BAD what?\r\n",
        "LOGIN": b"t NO [AUTHENTICATIONFAILED] wrong\r\n",
        'LOGIN "anonymous"': b"t OK welcome\r\n",
        r'LOGIN "ines" "pass \"w0rd\" \\ of ines"': b"t OK welcome\r\n",
        "EXAMINE": b"* OK [UIDVALIDITY 7]\r\nt OK [READ-ONLY] open\r\n",
        "UID FETCH": fetch,
    }
    server = Scripted("imap", "INBOX", b"* OK ready\r\n", replies)
    server.reading = "UID FETCH"
    return server


def running(make):
    server = make()
    server.messages = {1: letter("a"), 3: letter("b")}
    yield server
    server.close()


@pytest.fixture(params=[news_server, mail_server], ids=["nntp", "imap"])
def server(request):
    yield from running(request.param)


@pytest.fixture
def news():
    yield from running(news_server)


@pytest.fixture
def mailbox():
    yield from running(mail_server)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    key, certificate = (tmp_path_factory.mktemp("tls") / name for name in ("key.pem", "certificate.pem"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    arguments = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *arguments], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return SimpleNamespace(context=context, certificate=str(certificate))


@pytest.fixture
def far_away(monkeypatch):
    """Makes loopback count as any other address."""
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", False)


def passwords_heard(server):
    return [is_encrypted for command, is_encrypted in server.heard if "w0rd" in command]


@pytest.mark.parametrize("from_the_start", [True, False])
def test_certificates_are_checked_before_a_password_is_sent(server, tls, far_away, from_the_start):
    server.tls, server.starts_with_tls = tls.context, from_the_start
    server.url = server.url.replace("://", "s://") if from_the_start else server.url
    with pytest.raises(Unreachable, match="not trusted"):
        server.subjects(**ACCOUNT)
    assert server.subjects(**ACCOUNT, ca_file=tls.certificate) == ["a", "b"]
    assert passwords_heard(server) == [True]


def test_no_password_is_sent_in_the_clear_unless_asked(server, far_away):
    with pytest.raises(Denied, match="allow_cleartext"):
        server.subjects(**ACCOUNT)
    assert not passwords_heard(server)
    assert server.subjects() == server.subjects(**ACCOUNT, allow_cleartext=True) == ["a", "b"]


def test_a_wrong_password_says_so(server):
    with pytest.raises(Denied, match="check the credentials"):
        server.subjects(username="ines", password="revoked")


def test_a_password_in_a_mail_is_taken_out(server):
    server.messages[1] = letter("reminder", body=f"Yours is {PASSWORD}")
    assert "Yours is REDACTED" in next(server.backend(**ACCOUNT).fetch()).data["body"]["plain"]


def test_a_line_break_adds_no_command(server):
    with pytest.raises(UsageError, match="line break"):
        server.subjects(username="ines", password="x\r\nDELETE INBOX")
    assert not [command for command, _ in server.heard if "DELETE" in command]


def test_a_refused_address_gets_no_connection(server, monkeypatch):
    monkeypatch.setattr(addresses, "is_link_local", lambda _: True)
    monkeypatch.setattr(socket, "create_connection", lambda *_: pytest.fail("it connected"))
    with pytest.raises(SourceError, match="link-local"):
        server.subjects()


def test_a_proxy_is_not_silently_bypassed(server):
    with pytest.raises(UsageError, match="proxy"):
        server.subjects(proxy="http://127.0.0.1:1")


def test_silence_times_out(server):
    server.greeting = b""
    with pytest.raises(Unreachable, match=r"no answer in 0\.2 s"):
        server.subjects(timeout=0.2)


def test_a_waiting_poll_can_be_stopped(server):
    context = Context()
    server.replies[server.reading] = lambda _: context.stop.set() or b""
    with pytest.raises(Interrupted):
        list(server.backend(timeout=600).steps(context))


def test_a_reply_that_breaks_off_loses_nothing(server, store):
    whole = server.replies[server.reading]
    server.replies[server.reading] = lambda command: (whole(command)[:-40], HANG_UP)
    store.add(server.url)
    assert "hung up" in store.poll().message
    server.replies[server.reading] = whole
    assert store.sync().stored == 2


def test_an_endless_line_is_refused(server, monkeypatch):
    monkeypatch.setattr(session, "_LONGEST_LINE", 1000)
    server.greeting = b"x" * 5000
    with pytest.raises(SourceError, match="more than"):
        server.subjects()


def test_an_odd_message_costs_no_other(server, store):
    server.messages |= {2: b"\n", 4: letter("latin", body="cafe").replace(b"cafe", b"caf\xe9")}
    store.add(server.url)
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (3, 1)
    assert "caf\\xe9" in [event.content for event in store.events()]


def test_a_sparse_group_is_not_asked_for_every_number(news):
    news.messages[250_000] = letter("c")
    assert news.subjects() == ["a", "b", "c"]
    assert len(news.heard) < 12


def test_a_group_that_is_numbered_anew_is_read_again(news, store):
    store.add(news.url)
    store.sync()
    news.messages = {1: letter("b"), 2: letter("c")}
    assert store.sync().stored == 1


def test_a_group_for_members_says_so(news):
    news.replies["GROUP"] = b"480 sign in first\r\n"
    with pytest.raises(Denied, match="username and password"):
        news.subjects()


@given(st.lists(st.text(".a \t", max_size=4).map(str.encode), max_size=6))
def test_doubled_dots_are_undone(lines):
    server = NewsSession("127.0.0.1", False, NNTP("127.0.0.1", "dev").options, Context())
    server._received += b"".join(b"." * line.startswith(b".") + line + b"\r\n" for line in lines) + b".\r\n223 next"
    assert (server._read_content(), server._received) == (b"\n".join(lines), b"223 next")


@given(st.text(st.sampled_from("a &-+,/~é日😀\t")))
def test_a_mailboxs_name_is_spelled_in_modified_utf7(name):
    def decoded(run):
        return (b"+%b-" % run[1].replace(",", "/").encode()).decode("utf-7") if run[1] else "&"

    spelled = imap._modified_utf7(name)
    assert re.fullmatch("[ -~]*", spelled)
    assert re.sub("&([^-]*)-", decoded, spelled) == name


def test_a_mailbox_is_only_examined_and_peeked_at(mailbox):
    mailbox.url = mailbox.url.replace("INBOX", "Listen/B%C3%BCro&Co")
    mailbox.subjects(**ACCOUNT)
    assert [command for command, _ in mailbox.heard[2:5]] == [
        'EXAMINE "Listen/B&APw-ro&-Co"',
        "UID FETCH 1:* (UID RFC822.SIZE)",
        "UID FETCH 1:3 (UID INTERNALDATE BODY.PEEK[])",
    ]


def test_new_uids_make_a_mailbox_be_read_again(mailbox, store):
    store.add(mailbox.url)
    assert (store.sync().read, store.sync().read) == (2, 0)
    mailbox.messages = {1: letter("b"), 2: b"Subject: undated\nFrom: ines@example.org\n\nHello.\n"}
    mailbox.replies["EXAMINE"] = b"* OK [UIDVALIDITY 8]\r\nt OK open\r\n"
    assert store.sync().stored == 1
    assert store.events()[0].time == "2021-05-05T08:00:00Z"


def test_a_huge_message_is_set_aside_unread(mailbox, store, monkeypatch):
    for name in "tidings.retrievers.imap", "tidings.retrievers.mail.message":
        monkeypatch.setattr(f"{name}.MAX_MESSAGE_BYTES", 1000)
    monkeypatch.setattr(imap, "_BATCH_BYTES", 1000)
    mailbox.messages[2] = letter("huge", body="x" * 2000)
    store.add(mailbox.url)
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)


@pytest.mark.parametrize(
    ("secret", "proof"),
    [({"token": "t0ken"}, "user=ines\1auth=Bearer t0ken\1\1"), ({"password": "mot de passé"}, "\0ines\0mot de passé")],
    ids=["token", "not ascii"],
)
def test_other_ways_to_sign_in(mailbox, secret, proof):
    mailbox.replies |= {"AUTHENTICATE": b"+ \r\n", "": b"t OK welcome\r\n", "STARTTLS": b"t BAD none\r\n"}
    assert mailbox.subjects(username="ines", **secret) == ["a", "b"]
    assert b64decode(mailbox.heard[2][0]).decode() == proof
