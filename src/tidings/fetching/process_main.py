"""What each process of `processes` runs. It is a script that imports nothing of Tidings, so that it starts quickly."""

import gc
import os
import pickle
import resource
import sys
from contextlib import suppress


def _outcome(call: bytes) -> bytes:
    try:
        function, piece = pickle.loads(call)
    except (ImportError, AttributeError) as error:
        return pickle.dumps(("unloadable", f"{error}; it must be in a module that is installed or on PYTHONPATH"))
    try:
        return pickle.dumps(("done", function(piece)))
    except ImportError as error:
        return pickle.dumps(("unloadable", str(error)))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        return pickle.dumps(("error", f"{type(error).__name__}: {error}"))


def serve() -> None:
    calls, outcomes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard in 0, 1:  # a library that prints or prompts must not get into the conversation
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    gc.set_threshold(50_000)  # imports and parsers make many objects and few cycles
    sys.argv = [""]  # some libraries would put this script's folder on the import path
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    allowed, most = resource.getrlimit(resource.RLIMIT_DATA)
    while calls.peek(1):
        memory, call = pickle.load(calls)
        with suppress(ValueError):  # the system sets a lower limit, or has none to set
            resource.setrlimit(resource.RLIMIT_DATA, (memory, most))
        try:
            outcome = _outcome(call)
        except MemoryError:
            outcome = pickle.dumps(("memory", f"it needs more than {memory >> 20} MB of memory"))
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, most))
        outcomes.write(outcome)
        outcomes.flush()


if __name__ == "__main__":
    serve()
