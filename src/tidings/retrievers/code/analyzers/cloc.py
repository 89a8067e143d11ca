"""Languages, from the cloc program."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tidings.errors import TidingsError
from tidings.model import Json
from tidings.retrievers.code.analyzer import Analyzer, File, Tree, sound
from tidings.retrievers.code.analyzers.lines import by_language


class Cloc(Analyzer):
    category = "code_language_cloc"
    whole_tree = True
    piece_bytes = 4_000_000

    def edition(self) -> str:
        if not shutil.which(self.exec_path or "cloc"):
            raise TidingsError(f"{self.exec_path or 'cloc'} is not installed; install it, or use code_language_lines")
        return f"{super().edition()} {self._run('--version').strip()}"

    def reads_as(self, path: str) -> str:
        return path.rpartition("/")[2]

    def analyze_all(self, files: Sequence[File]) -> list[Json]:
        with ExitStack() as saved:
            paths = [saved.enter_context(file.saved()) for file in files]
            # Folders, since cloc unpacks an archive that is named outright.
            folders = "".join(f"{path.parent}\n" for path in paths)
            flags = "--by-file", "--json", "--quiet", "--skip-uniqueness", "--timeout=0", "--list-file=-"
            output = self._run(*flags, given=folders, TMPDIR=files[0].scratch) if files else ""
        found = json.loads(output.strip() or "{}")
        return [_result(file, found.get(str(path))) for file, path in zip(files, paths, strict=True)]

    def summarize(self, tree: Tree) -> Json:
        """As cloc does, it counts equal files once."""
        return by_language(
            list({each["digest"]: each for each in sound(tree.results).values() if "loc" in each}.values())
        )

    def _run(self, *arguments: str, given: str = "", **variables: str) -> str:
        program = str(Path(self.exec_path).absolute()) if self.exec_path else "cloc"
        environment = {"PATH": os.environ.get("PATH", os.defpath), "HOME": os.devnull}  # so, no options file
        return subprocess.run(
            [program, *arguments], input=given, env=environment | variables, capture_output=True, text=True, check=True
        ).stdout


def _result(file: File, counts: Json | None) -> Json:
    if not counts:
        return {}
    return {
        "language": counts["language"],
        "loc": counts["code"],
        "blanks": counts["blank"],
        "comments": counts["comment"],
        "digest": hashlib.sha256(file.content).hexdigest()[:16],
    }
