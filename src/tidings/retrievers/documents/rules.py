"""The rules by name: built in, from the entry-point group `tidings.rules`, from files and from templates."""

import difflib
import hashlib
import logging
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple
lazy from importlib.metadata import entry_points

from tidings import __version__
from tidings.errors import UsageError
from tidings.fetching.code_digest import compute_code_digest
from tidings.model import Json
from tidings.retrievers.documents import parliament
from tidings.retrievers.documents.rule import NumberedRule, Rule, check
from tidings.retrievers.documents.templates import from_template
from tidings.text import to_json

__all__ = ["NumberedRule", "Rule", "Rulebook", "load_rules", "rule_registry"]

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A rule, and where it comes from."""

    rule: type[Rule]
    place: str
    fingerprint: str
    """Changes when the rule's code does."""
    reload: Callable[[], type[Rule]] | None = None
    """Gives the rule in another process, if its code is to be found there."""
    file: Path | None = None

    @property
    def code_version(self) -> str:
        """Changes with the rule's code and with an upgrade of Tidings, after which failed documents are retried."""
        return f"{self.fingerprint} {compute_code_digest(Rule)}"


@dataclass
class _Shelf:
    """What one file, the config or the imported modules define."""

    fingerprint: str = ""
    file: Path | None = None
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.problems.append(f"{self.file}: {error}" if self.file else str(error))


_lock = threading.RLock()
_imported = _Shelf()
_templates = _Shelf()
_files: dict[Path, _Shelf] = {}
_shared_files: dict[Path, None] = {}  # those whose rules every source may use
_loading: list[_Shelf] = []


def rule_registry[RuleT: Rule](rule: type[RuleT]) -> type[RuleT]:
    """Make a rule known by its name. It stays inactive until a source chooses it."""
    with _lock:
        if _loading:  # one faulty rule does not cost the file its others
            with _loading[-1].noting_problems():
                _loading[-1].entries.append(_entry(rule, _loading[-1]))
            return rule
        entry = _entry(rule, _imported)
        for other in (*_built_in(), *_imported.entries):
            if other.rule is not rule and other.rule.name.lower() == rule.name.lower():
                raise UsageError(_clash(other, entry))
        _imported.entries.append(entry)
    return rule


def load_rules(files: Sequence[Path], templates: Sequence[Json]) -> None:
    """Make the rules of these files and `[[rule]]` tables known. A faulty rule is logged, and the others load."""
    with _lock:
        for file in map(_absolute, files):
            _shelf_of(file)
            _shared_files[file] = None
        if templates:
            _templates.entries, _templates.problems = [], []
        for table in templates:
            with _templates.noting_problems():
                check(rule := from_template(table))
                _templates.entries.append(Entry(rule, "the config", _digest(to_json(table))))
    if files or templates:
        for problem in Rulebook().problems:
            log.warning("%s", problem)


class Rulebook(Mapping[str, Entry]):
    """The rules as they are now. A source's `own_files` add those that are not otherwise known."""

    def __init__(self, own_files: Iterable[str] = ()) -> None:
        self.problems: list[str] = []
        self._entries = {entry.rule.name: entry for entry in _built_in()}
        self._clashes: dict[str, str] = {}
        with _lock:
            self._add(_imported, _plug_ins(), _templates, *map(self._read, _shared_files))
            own = [file for file in dict.fromkeys(map(_absolute, own_files)) if file not in _shared_files]
            self._add(*map(self._read, own), unless_in=set(self._entries) - {each.rule.name for each in _built_in()})

    def __getitem__(self, name: str) -> Entry:
        return self._entries[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def matching(self, pattern: str) -> list[Entry]:
        """The rules that a name in any letter case, or a pattern with `*`, stands for."""
        wanted = pattern.strip().lower()
        names = [wanted] if wanted in self else [name for name in self if fnmatchcase(name, wanted)]
        for name in self._clashes.keys() & names:
            raise UsageError(self._clashes[name])
        if not names:
            close = difflib.get_close_matches(wanted, self._entries, n=1, cutoff=0.8)
            advice = f"did you mean {close[0]}?" if close else "`tidings rules` lists them, and --rules FILE adds yours"
            raise UsageError("; ".join([f"there is no rule named {pattern!r}", *(self.problems or [advice])]))
        return [self[name] for name in names]

    def _read(self, file: Path) -> _Shelf:
        try:
            return _shelf_of(file)
        except UsageError as error:
            return _Shelf(problems=[str(error)])

    def _add(self, *shelves: _Shelf, unless_in: Iterable[str] = ()) -> None:
        for shelf in shelves:
            self.problems += shelf.problems
            for entry in shelf.entries:
                name = entry.rule.name.lower()
                if (first := self._entries.setdefault(name, entry)).rule is not entry.rule and name not in unless_in:
                    self._clashes[name] = _clash(first, entry)
                    self.problems.append(self._clashes[name])


def _clash(first: Entry, second: Entry) -> str:
    both = " and ".join(f"{each.rule.__name__} ({each.place})" for each in (first, second))
    return f"two rules have the name {second.rule.name}: {both}; rename one"


def _entry(rule: type[Rule], shelf: _Shelf) -> Entry:
    check(rule)
    module = sys.modules.get(rule.__module__)
    if shelf.file:
        return Entry(rule, str(shelf.file), shelf.fingerprint, partial(_from_file, shelf.file, rule.name), shelf.file)
    code = b""
    with suppress(OSError):
        code = Path(getattr(module, "__file__", None) or "").read_bytes()
    is_importable = code and rule.__module__ != "__main__" and "<locals>" not in rule.__qualname__
    reload = partial(_from_module, rule.__module__, rule.name) if is_importable else None
    return Entry(rule, rule.__module__, _digest(code), reload)


def _from_file(file: Path, name: str) -> type[Rule]:
    shelf = _shelf_of(file)
    for entry in shelf.entries:
        if entry.rule.name == name:
            return entry.rule
    raise UsageError("; ".join(shelf.problems) or f"{file} no longer has the rule {name}")


def _from_module(module: str, name: str) -> type[Rule]:
    import_module(module)
    return Rulebook()[name].rule


def _shelf_of(file: Path) -> _Shelf:
    """The rules in a file, which is run again only if it has changed."""
    try:
        code = file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the rules in {file}: {error.strerror}") from None
    if file not in _files or _files[file].fingerprint != _digest(code):
        name = f"tidings_rules_{_digest(bytes(file))}"
        module = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(file))))
        module.__file__ = str(file)
        sys.modules[name] = module  # dataclasses and pickle look for it
        shelf = _files[file] = _Shelf(_digest(code), file)
        with _filling(shelf, str(file)):
            exec(compile(code, file, "exec", dont_inherit=True), module.__dict__)
        if not shelf.entries and not shelf.problems:
            shelf.problems.append(f"{file} has no rule; put @rule_registry above each one")
    return _files[file]


@contextmanager
def _filling(shelf: _Shelf, place: str) -> Iterator[None]:
    """Run other people's code, and put the rules that it registers on a shelf."""
    _loading.append(shelf)
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == place]
        shelf.problems.append(f"{place}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}")
    finally:
        _loading.pop()


@cache
def _built_in() -> list[Entry]:
    return [Entry(rule, "built in", _digest(b"")) for rule in parliament.rules()]


@cache
def _plug_ins() -> _Shelf:
    """An entry point names a rule, or a module that registers some."""
    shelf = _Shelf()
    for entry_point in entry_points(group="tidings.rules"):
        with _filling(shelf, f"the plug-in {entry_point.value}"):
            if not isinstance(loaded := entry_point.load(), ModuleType):
                rule_registry(loaded)
    return shelf


def _absolute(file: str | Path) -> Path:
    return Path(file).expanduser().resolve()


def _digest(code: bytes) -> str:
    """Tidings' version is part of it, since its own extraction is part of every rule."""
    return hashlib.sha256(__version__.encode() + code).hexdigest()[:16]
