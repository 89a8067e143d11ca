"""`tidings fetch BACKEND`: a retriever's command line, with Perceval's flags and output."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, BinaryIO, NoReturn

import msgspec

from tidings.credentials import resolve
from tidings.errors import UsageError
from tidings.fetching.context import Context, NoMemory
from tidings.fetching.options import Option, WebOptions, declared
from tidings.model import Item
from tidings.text import to_json
from tidings.times import parse_time
lazy from tidings.fetching.backend import Backend

_BUFFER_BYTES = 1 << 16


class _Output(NoMemory):
    """What a fetch prints is all that it stores."""

    file: BinaryIO | None = None

    def commit(self) -> None:
        if self.file:
            self.file.flush()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


class Command:
    def __init__(self, backend: type[Backend[Any, Any]]) -> None:
        self.backend = backend

    def setup_cmd_parser(self) -> argparse.ArgumentParser:
        """A parser with a flag for each of the retriever's options, and those for output and the raw cache."""
        parser = _Parser(prog=f"tidings fetch {self.backend.__name__.lower()}", description=self.backend.__doc__)
        for option in declared(self.backend.options_type).values():
            _add_option(parser, option)
        output = parser.add_argument_group("output")
        output.add_argument("-o", "--output", metavar="FILE", help="Write to this file")
        output.add_argument("--json-line", action="store_true", help="Write each item on one line")
        cache = parser.add_argument_group("replay")
        cache.add_argument("--fetch-archive", action="store_true", help="Replay recorded polls, offline")
        cache.add_argument("--archived-since", metavar="DATE", help="Replay only the polls since this time")
        return parser

    def run(self, parsed: argparse.Namespace, context: Context) -> None:
        """Write the items that the arguments ask for."""
        output = _Output()
        items = self.items(parsed, replace(context, memory=output))
        first = list(islice(items, 1))  # a source that cannot be read leaves an existing output file alone
        is_named = parsed.output not in (None, "-")
        is_slow = issubclass(self.backend.options_type, WebOptions)  # so a reader should not wait for a full buffer
        with open(parsed.output if is_named else sys.stdout.fileno(), "wb", _BUFFER_BYTES, closefd=is_named) as file:
            output.file = file
            for item in chain(first, items):
                text = to_json(item) if parsed.json_line else msgspec.json.format(to_json(item), indent=4)
                file.write(text + b"\n")
                if is_slow:
                    file.flush()

    def items(self, parsed: argparse.Namespace, context: Context) -> Iterator[Item]:
        values = {
            name: resolve(value) if option.secret else value
            for name, option in declared(self.backend.options_type).items()
            if (value := getattr(parsed, name)) is not None
        }
        backend = self.backend(**values).changed(context)
        if not parsed.fetch_archive:
            return backend.fetch()
        if parsed.no_archive:
            raise UsageError("--fetch-archive and --no-archive exclude each other")
        return backend.fetch_from_cache(parse_time(parsed.archived_since) if parsed.archived_since else None)


def flags_of(option: Option) -> list[str]:
    """How an option is written on the command line. A switch that is on by default gets a `--no-` flag."""
    if option.required:
        return [option.name]
    prefix = "--no-" if option.default is True else "--"
    return sorted([prefix + option.name.replace("_", "-"), *option.flags], key=lambda flag: flag.startswith("--"))


def _add_option(parser: argparse.ArgumentParser, option: Option) -> None:
    description = option.description.replace("%", "%%") or argparse.SUPPRESS
    settings: dict[str, Any] = {"help": description} if option.required else {"help": description, "dest": option.name}
    if option.kind is bool:
        settings |= {"action": "store_const", "const": not option.default}
        if option.default and option.description:
            settings["help"] = f"Do not {description[:1].lower()}{description[1:]}"
    elif option.kind is list:
        settings["nargs"] = "+"
    elif option.choices:
        settings["choices"] = option.choices
    parser.add_argument(*flags_of(option), **settings)
