"""Who is who: which identities belong to one person."""

from tidings.people.arrivals import declare_aliases, register
from tidings.people.deciding import describe, dismiss, merge, split, undo
from tidings.people.declaring import declare
from tidings.people.directory import (
    Member,
    Person,
    Suggestion,
    count,
    find,
    listed,
    require,
    suggestions,
    teams,
    with_ids,
)
from tidings.people.dropping import drop_unused
from tidings.people.forgetting import forget
from tidings.people.matching import match

__all__ = [
    "Member",
    "Person",
    "Suggestion",
    "count",
    "declare",
    "declare_aliases",
    "describe",
    "dismiss",
    "drop_unused",
    "find",
    "forget",
    "listed",
    "match",
    "merge",
    "register",
    "require",
    "split",
    "suggestions",
    "teams",
    "undo",
    "with_ids",
]
