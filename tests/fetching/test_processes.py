import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tidings.errors import Interrupted, TidingsError
from tidings.fetching import Context, processes
from tidings.fetching.processes import Failure

HANG = "__import__('re').match('(a+)+b', 'a' * 99)"  # never lets go of the interpreter's lock


def evaluated(*expressions, context=None, **limits):
    return list(processes.in_order(eval, expressions, context or Context(), **limits))


def noting_pid(path):
    return f"[open({str(path)!r}, 'w').write(str(__import__('os').getpid())), {HANG}]"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


def test_results_come_in_order_however_many_pieces_there_are():
    assert list(processes.in_order(abs, range(0, -200, -1), Context())) == list(range(200))
    assert evaluated() == []
    assert evaluated("print('noise') or b'x' * 5_000_000") == [b"x" * 5_000_000]


def test_a_piece_that_fails_costs_no_other():
    results = evaluated("1", "1 / 0", "2", "__import__('os').abort()", "3", "bytearray(1 << 30)", "4", memory=200 << 20)
    assert results[::2] == [1, 2, 3, 4]
    assert results[1::2] == [
        Failure("error", "ZeroDivisionError: division by zero"),
        Failure("crash", f"it crashed: {signal.strsignal(signal.SIGABRT)}"),
        Failure("memory", "it needs more than 200 MB of memory"),
    ]


def test_a_piece_that_hangs_is_ended():
    assert evaluated(HANG, seconds=0.3) == [Failure("time", "it takes more than 0.3 s")]
    assert evaluated("1") == [1]


def test_waiting_for_a_core_is_not_held_against_a_piece(monkeypatch):
    monkeypatch.setattr(os, "getloadavg", lambda: (1000 * os.cpu_count(), 0, 0))
    assert evaluated("__import__('time').sleep(1.2)", seconds=1) == [None]


def test_a_piece_that_is_killed_is_tried_once_more(tmp_path):
    kill, note = "__import__('os').kill(__import__('os').getpid(), 9)", repr(str(tmp_path / "tried"))
    once = f"__import__('os').path.exists({note}) or [open({note}, 'w'), {kill}]"
    assert evaluated(kill, once) == [Failure("kill", "it was ended by SIGKILL"), True]


def test_code_that_cannot_be_imported_is_an_error_of_the_whole_call():
    with pytest.raises(TidingsError, match="No module named 'absent'"):
        evaluated("__import__('absent')")


def test_stopping_the_poll_ends_its_work(tmp_path):
    context, note = Context(), tmp_path / "pid"
    threading.Thread(
        target=lambda: (eventually(lambda: note.exists() and note.read_text()), context.stop.set())
    ).start()
    with pytest.raises(Interrupted):
        evaluated(noting_pid(note), context=context)
    eventually(lambda: not is_running(note.read_text()))


def test_idle_processes_end(monkeypatch):
    monkeypatch.setattr(processes, "IDLE_SECONDS", 0.05)
    [pid] = evaluated("__import__('os').getpid()")
    eventually(lambda: not is_running(pid))
    assert evaluated("1") == [1]


def test_a_script_needs_no_guard_and_its_processes_die_with_it(tmp_path):
    note = tmp_path / "pid"
    (tmp_path / "planted.py").write_text("")
    (tmp_path / "script.py").write_text(f"""
from tidings.fetching import Context, processes
probes = ["__import__('importlib.util').util.find_spec('planted')", "__import__('os').environ.get('A_TOKEN')"]
print(list(processes.in_order(eval, probes, Context())), flush=True)
list(processes.in_order(eval, [{noting_pid(note)!r}], Context()))
""")
    environment = os.environ | {"A_TOKEN": "secret", "PYTHONPATH": str(Path(processes.__file__).parents[2])}
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as run:
        try:
            assert run.stdout.readline() == b"[None, None]\n"
            eventually(lambda: note.exists() and note.read_text())
        finally:
            run.kill()
    eventually(lambda: not is_running(note.read_text()))
