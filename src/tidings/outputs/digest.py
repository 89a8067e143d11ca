"""What happened in a period, as Markdown."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from sqlalchemy import Connection

from tidings import people
from tidings.model import Filter, PublishedEvent
from tidings.outputs.atom import is_web_link
from tidings.people import Person
from tidings.store import events
from tidings.text import one_line
from tidings.times import iso

_BUSIEST = 5
_LONGEST_TITLE = 200
_MARKUP = re.compile(r"[\\`*\[\]<>|~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[-+#]|(?<=\d)[.)](?= )|#$")
_NOUNS = {"GIT_COMMIT": "commit", "SVN_REVISION": "revision", "MAIL_MESSAGE": "mail", "FEED_ENTRY": "post"}


class _Work:
    """What one person did in one source."""

    def __init__(self, listed: int) -> None:
        self.types = Counter[str]()
        self.latest = deque[str](maxlen=listed)


def digest(db: Connection, wanted: Filter, *, listed: int = 10, bots: bool = False) -> str:
    """By source and person, the busiest first, with each one's `listed` latest events."""
    work = defaultdict[str, dict[str | None, _Work]](dict)
    touched = defaultdict[str, Counter[str]](Counter)
    authors: dict[str, Person | None] = {}
    left_out = 0
    for event in events.chronological(db, wanted):
        person_id = event.author.person if event.author else None
        if person_id and person_id not in authors:
            authors[person_id] = people.find(db, person_id)
        if (author := authors.get(person_id or "")) and author.bot and not (bots or wanted.person):
            left_out += 1
            continue
        own = work[event.source].setdefault(person_id, _Work(listed))
        own.types[event.type] += 1
        own.latest.append(_entry(event))
        touched[event.source].update(each.name for each in event.artifacts if each.kind != "thread")

    totals = Counter({source: sum(each.types.total() for each in own.values()) for source, own in work.items()})
    active = {person for own in work.values() for person in own if person}
    summary = "Nothing happened."
    if work:
        by = f" by {len(active):,} {'person' if len(active) == 1 else 'people'}" if active else ""
        summary = f"{_count(totals.total(), 'event')}{by} in {_count(len(work), 'source')}."
    blocks = [_heading(wanted), summary + (f" {_count(left_out, 'event')} by bots left out." if left_out else "")]
    for source, _ in totals.most_common():
        blocks += f"## {_text(source)}", *_busiest(touched[source]), *_by_person(work[source], authors)
    return "\n\n".join(blocks) + "\n"


def _heading(wanted: Filter) -> str:
    whose = ", ".join(map(_text, (*wanted.person, *wanted.team, *wanted.project)))
    bounds = ("from", wanted.since), ("to", wanted.until)
    parts = "# Digest", whose and f"for {whose}", *(f"{word} {iso(at)[:10]}" for word, at in bounds if at is not None)
    return " ".join(filter(None, parts))


def _busiest(touched: Counter[str]) -> Iterable[str]:
    busiest = [f"{_text(name)} ({count:,})" for name, count in touched.most_common(_BUSIEST) if count > 1]
    return [f"Busiest: {', '.join(busiest)}"] if busiest else []


def _by_person(work: Mapping[str | None, _Work], authors: Mapping[str, Person | None]) -> Iterator[str]:
    for person_id, own in sorted(work.items(), key=lambda pair: -pair[1].types.total()):
        author = authors.get(person_id or "")
        who = "Others" if len(work) > 1 else "All"
        if author:
            who = (
                f"{author.name} ({author.username})" if author.name not in (None, author.username) else author.username
            )
        yield f"### {_text(who)}: {', '.join(_counted(*each) for each in own.types.most_common())}"
        earlier = own.types.total() - len(own.latest)
        if own.latest:
            yield "\n".join((*reversed(own.latest), *([f"- and {earlier:,} earlier"] if earlier else [])))


def _entry(event: PublishedEvent) -> str:
    title = _text(event.title[:_LONGEST_TITLE]) or "(no title)"
    if event.link and is_web_link(event.link):
        title = f"[{title}]({quote(event.link, safe=':/?#@!$&*+,;=%')})"
    kind = "" if event.type in _NOUNS else f" {_text(_words(event.type))}:"
    return f"- {event.time[:10]}{kind} {title}"


def _counted(event_type: str, number: int) -> str:
    """Such as `2 commits`, `2 issue comments` or `2 issues closed`."""
    *thing, last = (_NOUNS.get(event_type) or _text(_words(event_type)) or "event").split()
    return (
        f"{_count(number, ' '.join(thing))} {last}"
        if thing and last.endswith("ed")
        else _count(number, " ".join((*thing, last)))
    )


def _words(event_type: str) -> str:
    return event_type.lower().replace("_", " ")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))
