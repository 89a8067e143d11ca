"""The course of a soak: a storm of kills, then one long run of one process, then the proofs."""

import argparse
import sched
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import chain, cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks import soak
from benchmarks.soak import proofs
from benchmarks.soak.machine import Disk, Server
from benchmarks.soak.readers import LongPoller, Streamer
from benchmarks.soak.world import World
from benchmarks.vitals import Vitals, processor_seconds

STORM = 0.4  # the share of the time in which the server is killed
FULL_DISK_SECONDS = 15


def endure(server: Server, world: World, seconds: float, random: Random) -> list[Vitals]:
    """Returns the server's vitals since it was last killed."""
    agenda, began, storm = sched.scheduler(), time.monotonic(), STORM * seconds
    samples: list[Vitals] = []

    def repeat(action: Callable[[], object], gaps: tuple[float, float], start: float = 0, end: float = seconds) -> None:
        while (start := start + random.uniform(*gaps)) < end:
            agenda.enterabs(began + start, 0, action)

    repeat(world.change, (0.1, 0.9))
    repeat(world.make_trouble, (2, 12))
    repeat(server.keep_running, (1, 1))
    repeat(server.kill, (1, 20), end=storm)
    repeat(lambda: server.kill_a_child(random), (1, 10))
    repeat(lambda: samples.append(Vitals.of(server.pid)), (0.5, 1.5), start=storm + FULL_DISK_SECONDS)
    # Once with a kill in the middle, and once for a process that must then carry on.
    spell = min(FULL_DISK_SECONDS, seconds / 12)
    for start in storm / 2, storm + spell:
        agenda.enterabs(began + start, 0, server.fill_disk)
        agenda.enterabs(began + start + spell, 0, server.free_disk)
    agenda.enterabs(began + (storm + spell) / 2, 0, server.kill)
    agenda.run()
    world.calm_down()
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=soak.__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1, help="decides what happens; the machine decides what it hits")
    parser.add_argument("--readers", type=int, default=200)
    parser.add_argument("--log", type=Path, help="keep the server's log in this file")
    arguments = parser.parse_args()
    if arguments.minutes < 1:
        parser.error("a soak takes at least a minute")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    random, tally, done = Random(arguments.seed), Counter[str](), threading.Event()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="soak-")))
        world = stack.enter_context(closing(World(folder, Random(random.random()), tally)))
        disk = stack.enter_context(closing(Disk(folder / "disk", int(80 + 10 * arguments.minutes))))
        config = folder / "tidings.toml"
        config.write_text(world.config())
        server = Server(disk, config, tally)
        if arguments.log:
            stack.callback(lambda: arguments.log.write_text("\n".join(server.log)))
        stack.callback(server.stop)
        stack.callback(done.set)
        kinds = cycle((LongPoller, Streamer))
        sources = [random.choice(("", random.choice(list(world.sources)))) for _ in range(arguments.readers)]
        readers = [next(kinds)(server.port, source, Random(random.random()), done) for source in sources]
        for reader in readers:
            reader.start()

        samples = endure(server, world, 60 * arguments.minutes, random)
        print(f"The disk was {'a small file system' if disk.is_mounted else 'a limit on the size of files'}.")
        print(", ".join(f"{count:,} {what}" for what, count in sorted(tally.items())))
        print(f"The last server took {processor_seconds(server.pid):.0f} s of processor time.\n", flush=True)
        failures = 0
        for holds, claim in chain(
            proofs.recovered(server),
            proofs.equal_to_a_fresh_read(server, config),
            proofs.heard_by_all(server, readers),
            proofs.without_growth(samples),
            proofs.stopped_cleanly(server),
        ):
            print("ok    " if holds else "FAILED", claim, flush=True)
            failures += not holds
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
