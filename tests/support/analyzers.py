"""An analyser that does what its file tells it to, as a plug-in would be written."""

import os
import signal
import time
import uuid
from pathlib import Path

from tidings.retrievers.code import Analysis, Analyzer


class Obedient(Analyzer):
    category = "code_test_obedient"
    memory = 300 << 20

    def analyze(self, file):
        if file.text.startswith("killed while ") and Path(file.text.removeprefix("killed while ")).exists():
            os.kill(os.getpid(), signal.SIGKILL)
        match file.text.strip():
            case "hang":
                time.sleep(600)
            case "slow":
                time.sleep(2)
            case "crash":
                os.abort()
            case "raise":
                raise KeyError("odd")
            case "hoard":
                bytearray(1 << 30)
            case "full disk":
                raise OSError(28, "No space left on device")
        return {"run": uuid.uuid4().hex}


class ObedientTree(Obedient):
    category = "code_test_tree"
    whole_tree = True


class CoTest(Analysis):
    analyzers = (Obedient, ObedientTree)
