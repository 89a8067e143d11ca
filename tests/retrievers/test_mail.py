"""One message's bytes, as data and as an event."""

import base64
import email.policy
import re
from email.message import EmailMessage
from email.utils import formataddr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.errors import TooLarge
from tidings.model import Artifact, Identity
from tidings.retrievers.mail import parse_mail, split_mbox
from tidings.retrievers.mail.mime import MAX_DEPTH, MAX_HEADER_BYTES, MAX_PARTS
from tidings.retrievers.mbox import MBox
from tidings.text import to_json
from tidings.times import iso

ENVELOPE = b"From ines@example.org Tue Jan  2 10:00:00 2024\n"
HEADER = b"From: Ines Vale <ines@example.org>\nMessage-ID: <1@example.org>\nDate: Tue, 2 Jan 2024 09:00:00 +0000\n"
BACKEND = MBox("list", "unused")

quick = settings(max_examples=150)


def item_of(raw):
    return BACKEND.mail_item(parse_mail(raw), arrived=0)


def event_of(fields, body=b"hello\n"):
    fields = fields.encode() if isinstance(fields, str) else fields
    [event] = BACKEND.events(item_of(ENVELOPE + HEADER + fields + b"\n\n" + body), None)
    return event


def multipart(subtype, *parts, boundary=b"B"):
    sections = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    return b'Content-Type: multipart/%b; boundary="%b"\n\n%b--%b--\n' % (subtype, boundary, sections, boundary)


def content_of(entity):
    return event_of(*entity.split(b"\n\n", 1)).content


def test_an_event_has_all_that_the_mail_tells():
    event = event_of(
        "Subject: Plans\nTo: dev@example.org\nCc: Omar <omar@example.org>, dev@example.org\nCc: pia@example.org\n"
        "References: <root@example.org>\n <parent@example.org>\nArchived-At: <https://example.org/dev/\n 12>"
    )
    assert (event.type, event.title, event.content) == ("MAIL_MESSAGE", "Plans", "hello")
    assert iso(event.time) == "2024-01-02T09:00:00Z"
    assert event.author == Identity("mail", "Ines Vale", "ines@example.org")
    assert [each.email for each in event.participants] == ["dev@example.org", "omar@example.org", "pia@example.org"]
    assert event.thread == "<root@example.org>"
    assert event.artifacts == (Artifact("list", "thread", "<root@example.org>"),)
    assert event.link == "https://example.org/dev/12"


@pytest.mark.parametrize(
    "naming",
    [
        "List-Post: <mailto:dev@example.org?subject=x>",
        "List-Id: Development\n <dev.example.org>",
        "X-BeenThere: DEV@example.org",
        "X-Mailing-List: <dev@example.org> archive/latest/7",
    ],
)
def test_the_list_is_no_participant(naming):
    event = event_of(f"To: Dev <Dev@example.org>, ev@example.org\nCc: dev@example.org.uk\n{naming}")
    assert [each.email for each in event.participants] == ["ev@example.org", "dev@example.org.uk"]


def test_only_a_web_address_becomes_a_link():
    assert event_of("Archived-At: <javascript:alert(1)>").link is None


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("Tue, 2 Jan 2024 10:30:05 -0330", "2024-01-02T14:00:05Z"),
        ("2 Jan 2024 11:30 +0100 (CET)", "2024-01-02T10:30:00Z"),
        ("Tue, 02 Jan 2024 11:30:00 +01:00", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 11:30:00 +100", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 11:30:00 GMT+1", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 05:30:00 --0500", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 02:30:00 pst", "2024-01-02T10:30:00Z"),
        ('Tue, 2 Jan 2024 05:30:00 "EST"', "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jul 1996 12:30:00 MET DST", "1996-07-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 10:30:00 +9900", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 2024 10:30:00 Nowhere", "2024-01-02T10:30:00Z"),
        ("Tuesday, 02-January-24 10.30.00 GMT", "2024-01-02T10:30:00Z"),
        ("Tue, 2 Jan 124 10:30:00 +0000", "2024-01-02T10:30:00Z"),
        ("2 Jan 96 10:30 UT", "1996-01-02T10:30:00Z"),
        ("Tue,\n 2 Jan 2024 1:30:00 PM -0100", "2024-01-02T14:30:00Z"),
        ("Sat, 31 Dec 2016 23:59:60 +0000", "2017-01-01T00:00:00Z"),
        ("Tue Jan  2 05:30:00 EST 2024", "2024-01-02T10:30:00Z"),
        ("Tue Jan 2 11:30:00 2024 +0100", "2024-01-02T10:30:00Z"),
        ("Tuesday, January 2, 2024 3:30 PM", "2024-01-02T15:30:00Z"),
        ("2024-01-02T11:30:00+01:00", "2024-01-02T10:30:00Z"),
        ("Wed, 31 Dec 1969 16:00:00 +0000", "1969-12-31T16:00:00Z"),
    ],
)
def test_dates(date, expected):
    assert iso(event_of(f"Date: {date}").time) == expected


@pytest.mark.parametrize("date", ["", "mardi 2 janvier 2024", "31 Feb 2024 10:00:00 +0000", "03/04/2024", "9" * 500])
def test_an_unreadable_date_gives_way_to_the_first_server_and_then_the_envelope(date):
    hops = "Received: by b; 2 Jan 2024 08:05:00 +0000\nReceived: by a (x; y);\n 2 Jan 2024 08:00:00 +0000\n"
    assert iso(event_of(f"{hops}Date: {date}").time) == "2024-01-02T08:00:00Z"
    assert iso(event_of(f"Date: {date}").time) == "2024-01-02T10:00:00Z"


@pytest.mark.parametrize(
    ("sender", "name", "address"),
    [
        ("ines@example.org", None, "ines@example.org"),
        ("<ines@example.org>", None, "ines@example.org"),
        ("Vale, Ines <ines@example.org>", "Vale, Ines", "ines@example.org"),
        ('"Ines \\"I\\" <Vale>" <ines@example.org>', 'Ines "I" <Vale>', "ines@example.org"),
        ("\"'Ines Vale'\"\n <ines@example.org>", "Ines Vale", "ines@example.org"),
        ("Ines Vale (Lab) <ines@example.org>", "Ines Vale (Lab)", "ines@example.org"),
        ("<ines@example.org> (Ines Vale)", "Ines Vale", "ines@example.org"),
        ("ines at example.org (Vale, Ines (Lab))", "Vale, Ines (Lab)", "ines@example.org"),
        ("ines at example.org (Ines <ines@example.org>)", "Ines <ines@example.org>", "ines@example.org"),
        ("ines at example.org (ines at example.org)", None, "ines@example.org"),
        ("Ines at Work <ines at example.org>", "Ines at Work", "ines@example.org"),
        ("rene at example.org (=?ISO-8859-1?Q?Ren=E9_Roux?=)", "René Roux", "rene@example.org"),
        ("=?utf-8?q?Roux=2C_Ren=C3=A9_=3Cx=3E?= <rene@example.org>", "Roux, René <x>", "rene@example.org"),
        ('"=?utf-8?q?Ren=C3=A9?=" <rene@example.org>', "René", "rene@example.org"),
        ("René Roux <rene@example.org>", "René Roux", "rene@example.org"),
        ("Ines Vale ines@example.org", "Ines Vale", "ines@example.org"),
        ("Ines Vale <ines@example.org", "Ines Vale", "ines@example.org"),
        ("|ne@ @end|ng |rom ex@mp|e@org (Ines Vale)", "Ines Vale", None),
        ("Mail Delivery System <>", "Mail Delivery System", None),
        ("root (Cron Daemon)", "Cron Daemon", None),
        ("Ines at Work", "Ines at Work", None),
        ("Ines Vale", "Ines Vale", None),
    ],
)
def test_authors(sender, name, address):
    assert event_of(f"From: {sender}").author == Identity("mail", name, address)


def test_a_mail_from_nobody_has_no_author():
    assert event_of("From: <>").author is None


def test_recipients_are_split_only_between_addresses():
    event = event_of(
        'To: "Vale, I" <i@example.org>, team: =?utf-8?q?R,_R?= <r@example.org>, o@example.org (O, K);, all:;'
    )
    assert [(each.name, each.email[0]) for each in event.participants] == [
        ("Vale, I", "i"),
        ("R, R", "r"),
        ("O, K", "o"),
    ]


@pytest.mark.parametrize(
    ("subject", "title"),
    [
        (b"a long\r\n\tfolded  subject", "a long folded subject"),
        (b"Re: [x]\n =?utf-8?q?caf=C3=A9?= now", "Re: [x] café now"),
        (b"Caf=?iso-8859-1?Q?=E9?=s", "Cafés"),
        (b"=?utf-8?q?caf=C3?=\n =?UTF-8?b?qQ?=", "café"),
        (b"=?utf-8*fr?q?why? caf=C3=A9??=", "why? café?"),
        (b"=?x-nothing?q?caf=C3=A9?=", "café"),
        (b"=?utf-8?q?two=0Alines?=", "two lines"),
        (b"is a =? b", "is a =? b"),
        (b"voil\xc3\xa0 \xc3\x85", "voilà Å"),
        (b"caf\xe9\nContent-Type: text/plain; charset=latin1", "café"),
        (b"lost its\nindent\nTo: dev@example.org", "lost its indent"),
        (b"", "(no subject)"),
    ],
)
def test_subjects(subject, title):
    assert event_of(b"Subject: " + subject).title == title


@pytest.mark.parametrize(
    ("charset", "body", "text"),
    [
        ("", b"caf\xc3\xa9", "café"),
        ("; charset=us-ascii", b"caf\xc3\xa9", "café"),
        ("; charset=unknown-8bit", b"caf\xc3\xa9", "café"),
        ("; charset=zlib", b"caf\xc3\xa9", "café"),
        ("; charset=unicode_escape", b"a\\x", "a\\x"),
        ("; charset=utf-8", b"\xef\xbb\xbfcaf\xc3\xa9", "café"),
        ("; charset=utf-8", b"caf\xe9 noir", "caf\\xe9 noir"),
        (';\n CHARSET = "ISO-8859-1"', b"\x93caf\xe9\x94", "“café”"),
        ("; charset=koi8-r", "привет".encode("koi8-r"), "привет"),
        ("; charset=iso-2022-jp", "日本".encode("iso-2022-jp"), "日本"),
        ("; charset=gb2312", "镕".encode("gbk"), "镕"),
        ("; charset=ks_c_5601-1987", "똠".encode("cp949"), "똠"),
        ("; charset=windows-874", "ไทย".encode("cp874"), "ไทย"),
    ],
)
def test_charsets(charset, body, text):
    assert event_of(f"Content-Type: text/plain{charset}", body).content == text


@pytest.mark.parametrize(
    ("encoding", "body", "text"),
    [
        ("Quoted-Printable", b"caf=C3=\r\n=A9 =\nnoir", "café noir"),
        ("BASE64 ", base64.b64encode(b"one\r\ntwo"), "one\ntwo"),
        ("base64", b"b25l\nIQ", "one!"),
        ("base64", b"b25lI", "one"),
    ],
)
def test_transfer_encodings(encoding, body, text):
    assert event_of(f"Content-Transfer-Encoding: {encoding}", body).content == text


def test_content_is_the_plain_text_where_there_is_any():
    plain, html, footer = b"\nplain", b"Content-Type: text/html\n\n<p>a &amp; <b>b</b></p>", b"\nfooter"
    picture = b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\nAAAA"
    assert content_of(multipart(b"alternative", plain, html)) == "plain"
    assert content_of(multipart(b"alternative", html, plain)) == "plain"
    assert content_of(multipart(b"alternative", b"\n ", html)) == "a & b"
    assert content_of(html) == "a & b"
    assert content_of(multipart(b"mixed", html, picture, footer)) == "a & b\n\nfooter"
    assert content_of(multipart(b"mixed", multipart(b"alternative", plain, html, boundary=b"B2"), footer)) == (
        "plain\nfooter"
    )
    assert content_of(multipart(b"digest", b"\nSubject: inner\n\nenclosed")) == "enclosed"
    assert content_of(picture) == ""


def test_a_broken_multipart_keeps_its_text():
    assert content_of(b"Content-Type: multipart/mixed; boundary=B\n\nstripped") == "stripped"
    assert content_of(b"Content-Type: multipart/mixed; boundary=B\n\n--B\n\nnever\n--Bound\n") == "never\n--Bound"


def test_from_is_unescaped_only_in_an_mbox():
    body = b">From me\n>>From you\n> From them\n"
    assert event_of("Subject: x", body).content == "From me\n>From you\n> From them"
    assert BACKEND.events(item_of(HEADER + b"\n" + body), None)[0].content == body.decode().strip()


def test_copies_of_a_mail_share_its_key():
    mail = HEADER + b"Subject: two words\n\nFrom me\n"
    copies = [
        ENVELOPE + b"Status: RO\nX-UID: 7\nReceived: by a\n" + mail.replace(b"\nFrom me", b"\n>From me") + b"\n",
        b"\xef\xbb\xbf" + mail.replace(b"\n", b"\r\n"),
        mail.replace(b"two words", b"two\n words").replace(b"Message-ID", b"message-id"),
    ]
    assert {parse_mail(copy).key for copy in copies} == {parse_mail(mail).key}


def test_different_mails_that_share_an_id_have_one_uuid_and_different_keys():
    items = [item_of(HEADER + rest) for rest in (b"Subject: a\n\none", b"Subject: b\n\none", b"Subject: a\n\ntwo")]
    assert len({item["uuid"] for item in items}) == 1
    assert len({item.key for item in items}) == 3


def test_a_mail_without_an_id_gets_one_from_its_content():
    report = b"From: cron@example.org\nMessage-ID: <>\n\nall is well\n"
    monday, again, tuesday = (item_of(line + report) for line in (ENVELOPE, ENVELOPE, ENVELOPE.replace(b" 2 ", b" 3 ")))
    assert re.fullmatch("<[0-9a-f]{32}@tidings.invalid>", monday.data["Message-ID"])
    assert monday["uuid"] == again["uuid"] != tuesday["uuid"]


def nested(depth):
    entity = b"\ndeep"
    for level in range(depth):
        entity = multipart(b"mixed", entity, boundary=b"%d" % level)
    return entity


def test_limits():
    assert content_of(nested(MAX_DEPTH)) == "deep"
    for raw, reason in [
        (nested(MAX_DEPTH + 1), "nested"),
        (b"Content-Type: message/rfc822\n\n" * 5000, "nested"),
        (multipart(b"mixed", *[b"\nx"] * (MAX_PARTS + 1)), "parts"),
        (b"Subject: " + b"x" * MAX_HEADER_BYTES, "header"),
    ]:
        with pytest.raises(TooLarge, match=reason):
            parse_mail(raw)


@pytest.mark.parametrize(
    "envelope",
    [
        ENVELOPE,
        b"From - Tue Jan 02 10:00:00 2024\r\n",
        b"From ines at example.org  Tue Jan  2 10:00:00 2024\n",
        b"From 1787@xxx Tue Jan 02 10:00:00 +0000 2024\n",
        b"From Ines Vale <ines@example.org> Tue, 2 Jan 2024 10:00 EST\n",
        b"From ines@example.org 2024-01-02 10:00:00\n",
        b"From MAILER-DAEMON\n",
        b"From \n",
        b"\xef\xbb\xbf" + ENVELOPE,
    ],
)
def test_envelopes(envelope):
    pieces = list(split_mbox([(envelope + HEADER + b"\nno blank line follows\n") * 3]))
    assert [parse_mail(piece.raw).data["body"] for piece in pieces] == [{"plain": "no blank line follows\n"}] * 3


PATCH = b"From " + b"a" * 40 + b" Mon Sep 17 00:00:00 2001\nFrom: Omar <omar@example.org>\nSubject: [PATCH]\n\ndiff\n"


@pytest.mark.parametrize(
    "text",
    [
        b"From my side it works.\nNote: it is slow\n",
        b"From here:\nSubject: quoted\n",
        b"From 10:00 on 2 May 2024\nhttps://example.org/agenda\n",
        b"From 10:00 on 2 May 2024\nAgenda: plans\n",
        ENVELOPE + b"is what my mailbox says\n",
        PATCH,
    ],
)
def test_a_from_line_in_a_body_begins_no_message(text):
    mail = ENVELOPE + HEADER + b"\nTop.\n\n" + text
    assert [piece.raw for piece in split_mbox([mail + b"\n" + mail])] == [mail, mail]


def test_a_series_of_patches_is_split():
    assert [piece.raw for piece in split_mbox([PATCH * 2])] == [PATCH, PATCH]


FRAGMENTS = [
    *(ENVELOPE, HEADER, PATCH, b"\n", b"\n\n", b"\r\n", b" ", b"From ", b"<", b">", b'"', b"(", b",", b";", b"\xff"),
    *(b"\nSubject: ", b"\nTo: ", b"\nFrom: ", b"\nDate: ", b"\nMessage-ID: ", b"\nReferences: ", b"\nReceived: "),
    *(b"=?utf-7?q?+2AA-", b"=?utf-16?b?", b"?=", b"1 Jan 0000 99:99 ", b"0001-01-01T00:00+23:59", b"1e999", b"\0"),
    *(b"\nContent-Type: multipart/mixed; boundary=", b"\nContent-Type: text/html; charset=", b"\n--", b"--", b"B"),
    *(b"\nContent-Type: message/rfc822", b"\nContent-Transfer-Encoding: base64", b"utf-7", b"utf-32", b"idna"),
]
jumbles = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=6), min_size=8, max_size=40).map(b"".join)


@quick
@given(jumbles)
def test_any_bytes_give_an_item_and_an_event(raw):
    item = item_of(HEADER.rstrip() + raw)
    [event] = BACKEND.events(item, None)
    assert to_json(item)
    assert event.title
    assert "\n" not in event.title
    assert "\r" not in event.content


@quick
@given(jumbles, st.integers(1, 60))
def test_splitting_loses_nothing_and_does_not_depend_on_the_chunks(raw, size):
    pieces = list(split_mbox([raw]))
    assert list(split_mbox(raw[start : start + size] for start in range(0, len(raw), size))) == pieces
    assert b"".join(piece.raw for piece in pieces).split() == raw.split()
    assert all(raw[piece.start : piece.end].startswith(piece.raw) for piece in pieces)


words = st.text(st.characters(categories=("L", "N")), min_size=1, max_size=12)
phrases = st.lists(words, min_size=1, max_size=12).map(" ".join)


names = st.lists(st.text("ab,;:<>()@.é", min_size=1, max_size=6), min_size=1, max_size=3).map(" ".join)


@quick
@given(st.lists(names, min_size=1, max_size=5), st.sampled_from(["{}", "team: {};", "none:;, {},"]))
def test_recipients_that_the_email_package_writes_are_read_back(names, layout):
    people = [(f"N {name}", f"p{number}@example.org") for number, name in enumerate(names)]
    event = event_of("To: " + layout.format(",\n ".join(map(formataddr, people))))
    assert [(each.name, each.email) for each in event.participants] == people


@quick
@given(
    phrases, words, st.lists(phrases, min_size=1, max_size=5), st.sampled_from(["8bit", "base64", "quoted-printable"])
)
def test_what_the_email_package_writes_is_read_back(subject, name, lines, encoding):
    message = EmailMessage(email.policy.SMTP.clone(max_line_length=998))
    message["Subject"] = subject
    message["From"] = f"{name} <ines@example.org>"
    message.set_content("\n".join(lines), cte=encoding)
    message.add_alternative("<p>other</p>", subtype="html")
    message.add_attachment(b"\0\1", maintype="application", subtype="octet-stream")
    [event] = BACKEND.events(item_of(message.as_bytes()), None)
    assert (event.title, event.author.name, event.content) == (subject, name, "\n".join(lines))


def test_rebuild_keeps_the_order_of_text_parts(store, tmp_path):
    parts = (b"plain", b"Invitation"), (b"calendar", b"BEGIN:VCALENDAR")
    body = b"".join(b"--B\nContent-Type: text/%b\n\n%b\n" % part for part in parts) + b"--B--\n"
    (tmp_path / "list.mbox").write_bytes(ENVELOPE + HEADER + b"Content-Type: multipart/mixed; boundary=B\n\n" + body)
    store.add(tmp_path / "list.mbox", "mbox")
    store.sync()
    assert store.rebuild().counts.events == 0
    assert store.events()[0].content == "Invitation\nBEGIN:VCALENDAR"
