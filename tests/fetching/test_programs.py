import os
import random

import pytest

from tidings.errors import TidingsError
from tidings.fetching import Context, parallel, programs


def run(*command, **settings):
    return programs.run(command, Context(), environment=os.environ, **settings)


@pytest.mark.parametrize("patience", [None, 60])
def test_a_program_gets_its_input_and_gives_its_output(patience):
    given = b"x" * 300_000
    assert run("sh", "-c", "cat; echo oh >&2; exit 3", given=given, patience=patience) == (3, given, "oh\n")


def test_output_past_the_limit_is_measured_and_not_taken():
    assert run("cat", given=b"12345", most_bytes=5).output == b"12345"
    with pytest.raises(programs.LongOutput) as raised:
        run("cat", given=b"123456", most_bytes=5)
    assert raised.value.size == 6


def test_a_missing_program_is_found_once_it_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TidingsError, match="late is not installed"):
        run("late")
    (tmp_path / "late").write_text("#!/bin/sh\necho here")
    (tmp_path / "late").chmod(0o755)
    assert run("late").output == b"here\n"


def test_only_work_done_ahead_gives_way(monkeypatch):
    lowered = []
    monkeypatch.setattr(os, "setpriority", lambda *arguments: lowered.append(arguments[1:]))
    list(parallel.in_order(run, ["true"]))
    assert not lowered
    pids = [int(each.output) for each in parallel.in_order(lambda _: run("sh", "-c", "echo $$"), range(2))]
    assert sorted(lowered) == [(pid, os.getpriority(os.PRIO_PROCESS, 0) + 5) for pid in sorted(pids)]


def test_shares_hold_all_the_work_in_order_and_within_their_bounds():
    rng = random.Random(1)
    for _ in range(200):
        works, fewest = range(rng.randrange(300)), rng.randint(1, 20)
        shares = parallel.shares(works, fewest, most := fewest + rng.randrange(30))
        assert [work for share in shares for work in share] == list(works)
        assert all(fewest <= len(share) <= most for share in shares[:-1])
