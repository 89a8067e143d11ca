"""The flags that choose events."""

from collections.abc import Mapping, Sequence
from functools import partial

import click
lazy from sqlalchemy import Connection

from tidings.cli.common import Invocation, together
from tidings.errors import did_you_mean
lazy from tidings import people
lazy from tidings.model import Filter
lazy from tidings.outputs.filters import parse_filter
lazy from tidings.store import activity, sources

_filter = partial(click.option, multiple=True)

source_filters = together(
    _filter("--project", metavar="P", help="Only from this project's sources."),
    _filter("--source", metavar="ID", help="Only from this source."),
)
event_filters = together(
    source_filters,
    _filter("--type", metavar="TYPE", help="Only of this type, such as GIT_COMMIT."),
    _filter("--person", metavar="WHO", help="Only by the person with this id or username."),
    _filter("--team", metavar="TEAM", help="Only by this team's people."),
    _filter("--artifact", metavar="NAME", help="Only those that touch this, such as a file's path."),
    _filter("--since", metavar="DATE", help="Only from this date or time on, or in the last 12h, 7d, 3mo or so."),
    _filter("--until", metavar="DATE", help="Only up to and including this date or time."),
    _filter("-q", "--q", "--search", "q", metavar="WORDS", help='Only with all these words and "phrases".'),
)


def checked_filter(invocation: Invocation, db: Connection, given: Mapping[str, Sequence[str]]) -> Filter:
    """Also warns of names that match nothing, which are mostly slips."""

    def warn_of(kind: str, typed: set[str], known: set[str]) -> None:
        for name in sorted(typed - known):
            advice = did_you_mean(name, known)
            invocation.log().warning("There is no %s named %r%s", kind, name, f"; {advice}" if advice else ".")

    wanted = parse_filter(given)
    if wanted.source or wanted.project:
        ever = [source for removed in (False, True) for source in sources.all_sources(db, removed=removed)]
        warn_of("source", set(wanted.source), {source.name for source in ever})
        warn_of("project", set(wanted.project), {source.project for source in ever if source.project})
    if wanted.type:
        stored = {stream.type for stream in activity.all_streams(db).values()}
        warn_of("stored type of event", set(map(str.upper, wanted.type)), stored)
    if wanted.team:
        warn_of("team", set(wanted.team), set(people.teams(db)))
    warn_of("person", {name for name in wanted.person if not people.find(db, name)}, set())
    return wanted
