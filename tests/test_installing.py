"""The package as users get it, away from the checkout."""

import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.command import eventually

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_runs_its_main_job(tidings, repo, tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    if way == "wheel":  # by way of the source distribution
        subprocess.run(
            [sys.executable, "-m", "build", "--no-isolation", "-o", "dist", ROOT], check=True, capture_output=True
        )
        (package,) = tmp_path.glob("dist/*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    flags = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", "installed"
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, package], check=True, capture_output=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    imported = subprocess.check_output([sys.executable, "-c", "import tidings; print(tidings.__file__)"], text=True)
    assert imported.startswith(str(tmp_path))

    repo.commit("Seen on the page")
    tidings.program = [sys.executable, tmp_path / "installed" / "bin" / "tidings"]
    with tidings.up(repo) as server:
        eventually(lambda: b"Seen on the page" in urlopen(server.url).read())
        for asset in (ROOT / "src" / "tidings" / "web" / "static").iterdir():
            assert urlopen(f"{server.url}/static/{asset.name}").status == 200
