"""Files that two people are changing on different branches."""

import pytest

from tidings.model import Identity
from tidings.retrievers.tickets import Ticket
from tidings.store import overlaps
from tidings.store.encoding import content_id

INES, OMAR = Identity("git", "Ines Vale", "ines@example.org"), Identity("git", "Omar Reyes", "omar@example.org")
LINES = "line\n" * 20


def warnings(store):
    own = [each.position for each in store.events() if each.author.name == INES.name]
    with store.reading() as db:
        found = overlaps.find(db, [content_id(INES)], own, 0)
    return [(each.artifact.name, each.own.branch, *(other.branch for other in each.others)) for each in found]


@pytest.mark.parametrize(
    ("commands", "left"),
    [
        (["merge -q -m Merge topic"], []),
        (["checkout -q topic", "merge -q -m Merge main"], []),
        (["rebase -q main topic"], []),
        (["merge -q --squash topic", "commit -q -m Squashed", "branch -D topic"], []),
        (["branch -D topic"], []),
        (["commit -q --allow-empty -m Later", "branch other"], [("cart.py", "topic", "main")]),
    ],
)
def test_a_warning_lasts_until_one_branch_has_both_changes(any_store, repo, commands, left):
    repo.commit("Begin", {"cart.py": LINES, "tax.py": LINES}, "Omar Reyes <omar@example.org>")
    any_store.add(repo)
    repo.git("checkout", "-qb", "topic")
    repo.commit("Hers", {"cart.py": f"top\n{LINES}", "tax.py": "builds on his"})
    repo.git("checkout", "-q", "main")
    repo.commit("His", {"cart.py": f"{LINES}bottom\n"}, "Omar Reyes <omar@example.org>")
    any_store.sync()
    assert warnings(any_store) == [("cart.py", "topic", "main")]
    for command in commands:
        repo.git(*command.split())
    any_store.sync()
    assert warnings(any_store) == left


def test_a_pull_request_counts_while_it_is_open_and_a_review_never(any_store, publish):
    hers, his = (
        Ticket("https://forge.example/shop", "pull_request", name, name, None, "main") for name in ("#1", "#2")
    )
    files = {"files": ["cart.py"]}
    publish("pulls", hers.event("opened", 1, INES, key=1, **files), hers.event("comment", 2, OMAR, **files))
    assert warnings(any_store) == []
    publish("pulls", his.event("opened", 3, OMAR, key=2, **files))
    assert warnings(any_store) == [("cart.py", "#1", "#2")]
    publish("pulls", his.event("closed", 4, OMAR))
    assert warnings(any_store) == []
    publish("pulls", his.event("reopened", 5, OMAR))
    assert warnings(any_store) == [("cart.py", "#1", "#2")]
