"""Times Tidings beside its peers, after checking that they give the same. Prints Markdown."""

import argparse
import json
import os
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import chart
from benchmarks.measuring import ROOT, Row
from benchmarks.plan import Plan
from benchmarks.report import print_misses, print_section

SERVICES = [f"services.{kind}" for kind in ("forges", "trackers", "lists", "chat")]
SUITES = ["startup", "git", "mail", "analysis", *SERVICES, "documents", "people", "engines", "serving"]


def parse_arguments() -> argparse.Namespace:
    def path(typed: str) -> Path:
        if not Path(typed).exists():
            raise argparse.ArgumentTypeError(f"{typed} does not exist")
        return Path(typed).absolute()

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, paths = parser.add_argument, {"type": path, "action": "append", "default": [], "metavar": "PATH"}
    add("repositories", nargs="*", type=path, default=[ROOT], help="git repositories; this one by default")
    add("--many-merges", **paths, help="a repository whose merges are costly, for which the target is higher")
    add("--mailbox", **paths, help="a folder of mail, beside a generated one")
    add("--document", **paths, help="an HTML or PDF file, in place of generated ones")
    add(
        "--only",
        nargs="*",
        choices=[*SUITES, "services"],
        default=SUITES,
        metavar="SUITE",
        help=f"of {', '.join(SUITES)}; with none, it prints what is saved",
    )
    add("--rounds", type=int, default=3, help="how often a command is timed, unless it takes long")
    add("--scale", type=float, default=1, help="multiplies the size of what is made up")
    add("--postgres", metavar="URL", help="a server on which to make databases; by default one is started")
    add("--results", type=Path, default=ROOT / "build" / "benchmarks", help="where each suite's rows are saved")
    add("--chart", type=Path, help="where to draw all saved rows; by default beside them")
    return parser.parse_args()


def measure(suite: str, given: argparse.Namespace) -> Iterator[Row]:
    with TemporaryDirectory(prefix="tidings-benchmark-") as scratch:
        os.environ |= {"HOME": scratch, "TIDINGS_DATA": f"{scratch}/data", "no_proxy": "*", "XDG_CACHE_HOME": scratch}
        inputs = given.repositories, given.many_merges, given.mailbox, given.document
        plan = Plan(Path(scratch), *inputs, given.rounds, given.scale, given.postgres)
        yield from import_module(f"benchmarks.{suite}").rows(plan)


def main() -> None:
    given = parse_arguments()
    given.results.mkdir(parents=True, exist_ok=True)
    for name in [name for name in os.environ if name.startswith("TIDINGS_")]:  # they may name a store that is in use
        del os.environ[name]
    chosen = [suite for suite in SUITES if {suite, suite.partition(".")[0]} & {*given.only}]
    saved = {suite: given.results / f"{suite}.json" for suite in SUITES}
    failed = []
    for suite in chosen:
        saved[suite].unlink(missing_ok=True)
        try:
            rows = print_section(suite, measure(suite, given))
        except Exception, SystemExit:  # the other suites are still worth their time
            traceback.print_exc()
            failed.append(suite)
        else:
            saved[suite].write_text(json.dumps([row._asdict() for row in rows], indent=1))

    suites = {
        suite: [Row(**row) for row in json.loads(file.read_text())] for suite, file in saved.items() if file.exists()
    }
    if not chosen:
        for suite, rows in suites.items():
            print_section(suite, rows)
    print_misses(row for rows in suites.values() for row in rows)
    (given.chart or given.results / "chart.svg").write_text(chart.draw(suites))
    if failed:
        sys.exit(f"These suites failed: {', '.join(failed)}")


main()
