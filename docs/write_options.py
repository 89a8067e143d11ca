"""Prints options.md from the retrievers' declarations. `make reference` runs it, and a test keeps the page current."""

from collections.abc import Iterable

from tidings.fetching import Options, RemoteOptions, WebOptions, registry
from tidings.fetching.command import flags_of
from tidings.fetching.options import Option, declared

SHARED = {Options: "Every retriever", RemoteOptions: "Signing in", WebOptions: "HTTP"}

INTRODUCTION = """\
# Options

Give an option as `tidings add URL --set NAME=VALUE`, as a flag of `tidings fetch`, or as a keyword in Python.
With `--set`, a list is separated by commas, a switch is `yes` or `no`, and an empty value removes the option.
A secret may be `env:NAME` or `file:PATH`. A source ignores the options marked "fetch only".
"""


def section(title: str, options: Iterable[Option], lead: str = "") -> str:
    rows = ["| Option | Flag | Meaning |", "|---|---|---|"]
    for option in options:
        notes = ["secret"] * option.secret + ["fetch only"] * option.fetch_only
        notes += [f"default: {'yes' if option.default is True else option.default}"] * bool(option.default)
        flags = "positional" if option.required else ", ".join(f"`{flag}`" for flag in flags_of(option))
        rows.append(f"| `{option.name}` | {flags} | {option.description}{f' ({notes[0]})' if notes else ''} |")
    return "\n".join([f"## {title}", "", *([lead, ""] if lead else []), *rows, ""])


def own(options: type[Options]) -> list[Option]:
    inherited = {name for base in options.__mro__[1:] if base in SHARED for name in declared(base)}
    return [option for name, option in declared(options).items() if name not in inherited and option.description]


sections = [section(title, own(options)) for options, title in SHARED.items()]
for name in registry.names():
    backend = registry.load(name)
    shared = ", ".join(f'"{title}"' for options, title in SHARED.items() if issubclass(backend.options_type, options))
    sections.append(
        section(name, own(backend.options_type), f"{backend.__doc__}\nIt also takes the options under {shared}.")
    )
print(INTRODUCTION, *sections, sep="\n", end="")
