"""What all subcommands share: the data folder, the config, the store, logging, and the options that set them."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any
lazy from logging import Logger
lazy from pathlib import Path

import click

from tidings.errors import UsageError
lazy from tidings import people
lazy from tidings.cli.terminal import start_logging
lazy from tidings.config import FILE_NAME, Config, config_of, read_config
lazy from tidings.credentials import resolve
lazy from tidings.folders import default_data_folder
lazy from tidings.jobs.extensions import Extension, extensions
lazy from tidings.retrievers.documents.rules import load_rules
lazy from tidings.store import Store
lazy from tidings.times import parse_interval


class Invocation:
    """The options that may stand before or after a subcommand."""

    data: str | None = None
    config_file: str | None = None
    database: str | None = None
    rules: tuple[str, ...] = ()
    debug = False

    def data_folder(self) -> Path:
        return _absolute(self.data) if self.data else default_data_folder()

    def config_path(self) -> Path:
        """The named file, or the one in the data folder. Never the current folder's, which may be anyone's."""
        return _absolute(self.config_file) if self.config_file else self.data_folder() / FILE_NAME

    @cached_property
    def config(self) -> Config:
        return read_config(self.config_path()) if self.config_file else config_of(self.data_folder())

    def database_url(self) -> str | None:
        url = secret(self.database or self.config.database or "")
        if url.startswith("redis"):  # as King Arthur took it
            raise UsageError("the database is PostgreSQL; Redis is named with --redis, and only a cluster needs it")
        return url or None

    def rule_files(self) -> list[Path]:
        return [_absolute(each) for each in (*self.config.rules, *self.rules)]

    def load_rules(self) -> None:
        if self.rule_files() or self.config.rule:
            load_rules(self.rule_files(), self.config.rule)

    def log(self) -> Logger:
        return start_logging(debug=self.debug)

    def extensions(self) -> list[Extension]:
        return extensions(self.config.worker, self.config_path().parent)

    def environment(self) -> dict[str, str]:
        """For another `tidings` on the same store. The database's password must stay out of its arguments."""
        named = {
            "DATA": self.data_folder(),
            "DATABASE": self.database,
            "CONFIG": self.config_file and self.config_path(),
        }
        return {**os.environ, **{f"TIDINGS_{name}": str(value) for name, value in named.items() if value}}

    def store(self) -> Store:
        """The store, open until the subcommand ends."""
        return self._store

    @cached_property
    def _store(self) -> Store:
        self.log()
        self.load_rules()
        store = click.get_current_context().with_resource(Store(self.data_folder(), self.database_url()))
        if self.config_path().exists():
            people.declare(store, self.config.person)
        return store


pass_invocation = click.make_pass_decorator(Invocation)


def _absolute(path: str) -> Path:
    return Path(path).expanduser().absolute()


def together[Decorated: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[Decorated], Decorated]:
    """One decorator for several options, which the help lists in this order."""

    def add_all(command: Decorated) -> Decorated:
        for add in reversed(options):
            command = add(command)
        return command

    return add_all


def _common[Decorated: Callable[..., Any]](*names: str, **settings: Any) -> Callable[[Decorated], Decorated]:
    """An option that is kept in the `Invocation`. What was typed before the subcommand beats the environment."""

    def remember(context: click.Context, option: click.Parameter, value: object) -> None:
        typed = context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        if value and option.name and (typed or not getattr(context.obj, option.name)):
            setattr(context.obj, option.name, value)

    return click.option(*names, expose_value=False, is_eager=True, callback=remember, show_envvar=True, **settings)


common_options = together(
    _common("--data", metavar="DIR", envvar="TIDINGS_DATA", help="The data folder."),
    _common("--config", "config_file", metavar="FILE", envvar="TIDINGS_CONFIG", help="In place of its tidings.toml."),
    _common("--database", metavar="URL", envvar="TIDINGS_DATABASE", help="PostgreSQL, in place of its store."),
    _common("--rules", metavar="FILE.py", multiple=True, help="Load document rules from this file."),
    _common("-g", "--debug", is_flag=True, help="Log requests and tracebacks."),
)


def setting[Decorated: Callable[..., Any]](
    flag: str, *, help: str, default: object = None, **settings: Any
) -> Callable[[Decorated], Decorated]:
    """A flag that can also come from the environment or the config."""
    name = flag.removeprefix("--").replace("-", "_")

    def from_config() -> object:
        value = getattr(click.get_current_context().obj.config, name)
        return default if value is None else value

    return click.option(
        flag,
        help=f"{help} [default: {default}]" if default else help,
        default=from_config,
        envvar=f"TIDINGS_{name.upper()}",
        show_envvar=True,
        **settings,
    )


def interval(text: object) -> float:
    return parse_interval(str(text))


def secret(text: str) -> str:
    """A setting that may be `env:NAME` or `file:PATH`."""
    return resolve(text)
