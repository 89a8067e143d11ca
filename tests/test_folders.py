import subprocess
import sys
import tempfile

from tidings.folders import scratch_folder

_KILLED = """
import os
from tidings.folders import scratch_folder
with scratch_folder() as folder:
    (folder / "left").write_text("behind")
    os.kill(os.getpid(), 9)
"""


def test_a_killed_process_leaves_its_scratch_only_until_the_next_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with scratch_folder() as ours:
        (ours / "in use").touch()
        subprocess.run([sys.executable, "-c", _KILLED], check=False)
        assert list(tmp_path.rglob("left"))
        with scratch_folder() as another:
            assert not list(another.iterdir())
            assert not list(tmp_path.rglob("left"))
        assert (ours / "in use").exists()
    assert not list(tmp_path.iterdir())
