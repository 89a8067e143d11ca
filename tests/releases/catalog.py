"""The releases that releases.txt declares, and the paths at which `make releases` installs them."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.servers import ROOT, require


@dataclass(frozen=True)
class Release:
    commit: str
    python_version: str

    def __str__(self):
        return self.commit

    def require_source_directory(self):
        return self._require_path("source", "source archive")

    def require_python(self):
        environment_name = f"python{self.python_version}"
        # install-environment writes this marker last, so an incomplete environment has none.
        marker_path = self._require_path(f"{environment_name}/installed", f"{environment_name} environment")
        return marker_path.parent / "bin" / "python"

    def _require_path(self, relative_path, description):
        subject = f"The {description} of release {self.commit}, which needs that commit in the git history,"
        return require(ROOT / ".releases" / self.commit / relative_path, subject, "releases")


def read_releases():
    lines = Path(__file__).with_name("releases.txt").read_text().splitlines()
    return [Release(*line.split()[:2]) for line in lines if line and not line.startswith("#")]


RELEASES = read_releases()
