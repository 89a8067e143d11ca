"""Chat, on the tests' stand-ins. No channel here has threads, whose replies Perceval does not read from Slack."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.measuring import Row
from benchmarks.plan import Plan
from benchmarks.services import NEVER_SLOWER, fetched, synced
from tests.support import chat
from tests.support.site import Site
from tidings.times import iso

SERVICES = [chat.Slack, chat.Mattermost, chat.RocketChat, chat.Telegram, chat.Zulip, chat.Matrix, chat.Discord]
AUTHORS = 60
LINES_A_DAY = 500


def rows(plan: Plan) -> Iterator[Row]:
    for service in SERVICES:
        with closing(Site()) as site:
            yield from _channel(service(site), plan)
    yield from _irc_logs(plan)


def _channel(room: chat.Room, plan: Plan) -> Iterator[Row]:
    room.users = set(range(AUTHORS))
    room.grow(count := plan.size(3000), days=365)
    reset = getattr(room, "restore", lambda: None)  # Telegram forgets what it has handed over
    if arguments := getattr(room, "arguments", None):
        ours, peer = [*arguments, *room.own_flags], [*room.perceval(), *arguments]
        yield from fetched(plan, f"{count:,} messages", ours, room.site, peer=peer, target=NEVER_SLOWER, reset=reset)
    reset()
    yield synced(plan, room.site, room.url, room.type, **room.settings)


def _irc_logs(plan: Plan) -> Iterator[Row]:
    folder, days = plan.folder(), plan.size(60)
    for day in range(days):
        times = (iso(1.6e9 + day * chat.DAY + line * 7).replace("Z", "+0000") for line in range(LINES_A_DAY))
        said = (f"{moment}  <nick{line % AUTHORS}> Line {line} of the day\n" for line, moment in enumerate(times))
        (folder / f"#dev.{day:04}.log").write_text("".join(said))
    arguments = ["supybot", "irc://example.org/dev", folder]
    return fetched(plan, f"{days * LINES_A_DAY:,} lines on disk", arguments, target=NEVER_SLOWER)
