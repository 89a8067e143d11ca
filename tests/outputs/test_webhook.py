import hmac
import json

import pytest

from tests.support.command import eventually
from tests.support.scripted import happening
from tidings import people
from tidings.errors import TidingsError
from tidings.jobs.sources import remove_source
from tidings.model import Identity
from tidings.outputs.webhook import EVENTS_AT_ONCE, Webhook


def messages(site):
    return [json.loads(request.body) for request in site.requests]


def test_every_event_arrives_in_order_and_signed_despite_failures(any_store, store, publish, site, sites):
    publish("notes", *(happening(f"n{number}") for number in range(EVENTS_AT_ONCE + 1)))
    elsewhere = sites()
    site.in_turn("/hook", (500, {}, ""), (307, {"Location": elsewhere.url}, ""), "")
    hook = Webhook(f"{site.url}/hook", "s3cret", store, "me")
    for status in "500", "307":
        with pytest.raises(TidingsError, match=status):
            hook.main_func()
    hook.main_func()
    Webhook(f"{site.url}/hook", "s3cret", store, "me").main_func()
    assert [len(message["events"]) for message in messages(site)] == [EVENTS_AT_ONCE] * 3 + [1]
    last = site.requests[-1]
    signed = f"{last.headers['Tidings-Time']}.".encode() + last.body
    assert last.headers["Tidings-Signature"] == "sha256=" + hmac.new(b"s3cret", signed, "sha256").hexdigest()
    assert elsewhere.requests == []


def test_it_hears_of_merges_and_withdrawals_and_only_from_one_server(any_store, store, publish, site):
    site.routes["*"] = ""
    authors = Identity("git", "Ana One", "ana@example.org"), Identity("git", "Bo Two", "bo@example.org")
    publish("notes", *(happening(each.name, author=each) for each in authors))
    hook, rival = (Webhook(site.url, "s3cret", store, holder) for holder in ("me", "another server"))
    hook.main_func()
    people.merge(store, "ana", "bo")
    rival.main_func()
    assert len(site.requests) == 1
    hook.main_func()
    assert {"email": "bo@example.org", "username": "ana"}.items() <= messages(site)[-1]["people"][-1].items()
    remove_source(store, "notes", purge=True)
    hook.main_func()
    assert [event["withdrawn"] for event in messages(site)[-1]["events"]] == [True, True]


def test_up_runs_it_and_insists_on_a_secret(tidings, publish, site):
    site.routes["*"] = ""
    publish("notes", happening("first"))
    assert "secret" in tidings.fails("up", "--port", "0", "--webhook", site.url, status=2)
    with tidings.up("--webhook", site.url, env={"TIDINGS_WEBHOOK_SECRET": "s3cret"}):
        assert eventually(lambda: messages(site))[0]["events"][0]["title"] == "first"
