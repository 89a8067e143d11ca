"""Matrix against the real Synapse."""

import json
import time
from itertools import count
from urllib.parse import quote

import pytest
import urllib3

from tests.support.servers import INSTALLED, Process, free_port, require
from tidings.retrievers.matrix import Matrix


class User:
    _numbers = count()

    def __init__(self, url, name):
        self.url, self.token, self.id = url, None, f"@{name}:localhost"
        account = {"username": name, "password": "for-tests", "auth": {"type": "m.login.dummy"}}
        self.token = self.call("POST", "register", account)["access_token"]
        self.call("PUT", f"profile/{self.id}/displayname", {"displayname": name.title()})

    def call(self, method, path, body):
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        reply = urllib3.request(method, f"{self.url}/_matrix/client/v3/{path}", json=body, headers=headers, timeout=60)
        assert reply.status == 200, reply.data
        return reply.json()

    def say(self, room, text, more=None):
        content = {"msgtype": "m.text", "body": text} | (more or {})
        return self.call("PUT", f"rooms/{room}/send/m.room.message/{next(self._numbers)}", content)["event_id"]

    def edit(self, room, event, text):
        relation = {"rel_type": "m.replace", "event_id": event}
        return self.say(
            room, f"* {text}", {"m.new_content": {"msgtype": "m.text", "body": text}, "m.relates_to": relation}
        )

    def delete(self, room, event):
        self.call("PUT", f"rooms/{room}/redact/{quote(event)}/{next(self._numbers)}", {})


@pytest.fixture(scope="module")
def homeserver(tmp_path_factory):
    python = require(INSTALLED / "synapse" / "bin" / "python", "Synapse")
    folder, port, unlimited = tmp_path_factory.mktemp("synapse"), free_port(), {"per_second": 1e4, "burst_count": 1e4}
    settings = {
        "server_name": "localhost",
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": f"ed25519 a_test {'A' * 43}",
        "macaroon_secret_key": "for-tests",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "rc_message": unlimited,
        "rc_registration": unlimited,
    }
    (folder / "config.yaml").write_text(json.dumps(settings))
    with Process([python, "-m", "synapse.app.homeserver", "-c", "config.yaml"], port, folder / "log", cwd=folder):
        yield f"http://127.0.0.1:{port}"


def test_a_room_from_its_first_message_to_its_upgrade(homeserver, store):
    ines, tom = User(homeserver, "ines"), User(homeserver, "tom")
    room = ines.call("POST", "createRoom", {"room_alias_name": "dev", "preset": "public_chat"})["room_id"]
    tom.call("POST", f"join/{room}", {})
    question = ines.say(room, f"Who knows, {tom.id}?", {"m.mentions": {"user_ids": [tom.id]}})
    typo, regret = tom.say(room, "Frist"), tom.say(room, "Oops")
    assert store.add(f"{homeserver}/#/room/#dev:localhost", token=tom.token, max_items="3") == "dev"
    assert store.sync().stored == 3
    assert store.sync().read == 0

    time.sleep(1.1)
    halfway = time.strftime("%FT%T", time.gmtime())
    tom.say(room, "I do", {"m.relates_to": {"rel_type": "m.thread", "event_id": question}})
    tom.edit(room, typo, "Firts")
    tom.edit(room, typo, "First")
    ines.edit(room, typo, "Forged")
    tom.delete(room, regret)
    store.sync()
    asked, edited, answer = store.events()
    assert [event.content for event in (asked, edited, answer)] == ["Who knows, @Tom?", "First", "I do"]
    assert (asked.author.name, asked.participants[0].person) == ("Ines", answer.author.person)
    assert asked.thread == answer.thread
    head = store.head()
    assert (store.sync(full=True).stored, store.head()) == (0, head)
    since = Matrix(homeserver, "#dev:localhost", token=tom.token).fetch(from_date=halfway)
    assert {item.data["content"]["body"] for item in since} == {"Frist", "I do"}

    ines.say(room, "Moving")
    successor = ines.call("POST", f"rooms/{room}/upgrade", {"new_version": "11"})["replacement_room"]
    tom.call("POST", f"join/{successor}", {})
    ines.say(successor, "Moved")
    store.sync()
    assert [event.content for event in store.events()][3:] == ["Moving", "Moved"]

    tom.call("POST", "logout", {})
    assert "M_UNKNOWN_TOKEN" in store.poll().message
