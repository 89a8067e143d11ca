"""Mailboxes beside Perceval."""

from collections.abc import Iterator

from benchmarks.interfaces import Source, compare
from benchmarks.mailboxes import write_mailbox
from benchmarks.measuring import Row
from benchmarks.plan import Plan

TARGET = 5


def rows(plan: Plan) -> Iterator[Row]:
    sources = [_generated(plan.size(200), plan, target=None), _generated(plan.size(10_000), plan, target=TARGET)]
    sources += [Source(path.name, path, ["mbox", path, path], TARGET) for path in plan.mailboxes]
    with plan.databases() as new_database:
        for source in sources:
            yield from compare(source, plan, new_database)


def _generated(count: int, plan: Plan, target: float | None) -> Source:
    folder = plan.folder()
    write_mailbox(folder / "list.mbox", count, seed=1)
    return Source(f"{count:,} generated mails", folder, ["mbox", folder, folder], target)
