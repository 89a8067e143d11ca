"""Detecting an upgrade. Version numbers cannot, since an installation from a clone changes without them."""

import hashlib
import inspect
import sys
import time
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_LOADED_AT = time.time()


@cache
def compute_code_digest(retriever: type) -> str:
    """Return a digest of Python's minor version and the source of the packages that `retriever` consists of.

    It is equal on all machines that run the same code. If a file has changed since this process started, the files
    may no longer be the code that runs, so the result is a random value that equals no other digest.
    """
    digest = hashlib.sha256(repr(sys.version_info[:2]).encode())
    for package_name in sorted(_find_package_names(retriever)):
        for path in sorted(_find_source_files(package_name)):
            if path.stat().st_ctime > _LOADED_AT:
                return uuid.uuid4().hex
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _find_package_names(retriever: type) -> set[str]:
    """Return the top-level packages of `retriever` and its bases, and those that a plug-in's modules import."""
    modules = {inspect.getmodule(base) for base in retriever.__mro__}
    for module in list(filter(None, modules)):
        if module.__name__.partition(".")[0] not in ("tidings", *sys.stdlib_module_names):
            definitions = (value for value in vars(module).values() if inspect.ismodule(value) or callable(value))
            modules.update(map(inspect.getmodule, definitions))
    return {module.__name__.partition(".")[0] for module in modules if module} - sys.stdlib_module_names


def _find_source_files(package_name: str) -> Iterator[Path]:
    module = sys.modules.get(package_name)
    if directories := getattr(module, "__path__", None):
        paths = [*Path(directory).rglob("*.py") for directory in directories]
    else:
        paths = [Path(getattr(module, "__file__", None) or "")]
    return filter(Path.is_file, paths)
