"""`tidings.toml`: defaults for flags, and the sources, people, rules and workers that a team keeps in a file."""

from pathlib import Path
from typing import Any
lazy import tomllib

import msgspec
from msgspec import Struct

from tidings.credentials import anchored
from tidings.errors import UsageError, did_you_mean
from tidings.model import Json

FILE_NAME = "tidings.toml"

_SECRETS = "database", "redis", "es_index", "es_api_key", "webhook", "webhook_secret"
_PLURALS = {"sources": "source", "people": "person", "workers": "worker", "allow_paths": "allow_path"}


class Config(Struct):
    host: str | None = None
    port: int | None = None
    every: str | int | None = None
    no_browser: bool | None = None
    allow_path: list[str] = []
    database: str | None = None
    redis: str | None = None
    es_index: str | None = None
    es_mapping: str | None = None
    es_ca_file: str | None = None
    es_api_key: str | None = None
    webhook: str | None = None
    webhook_secret: str | None = None
    rules: list[str] = []
    rule: list[Json] = []
    source: list[Json] = []
    person: list[Json] = []
    worker: list[Json] = []


def read_config(path: Path) -> Config:
    """Relative paths in it start at its own folder, since a server may be started anywhere."""
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
    settings: Json = {}
    for key, value in written.items():
        name = _setting_named(key, value, path)
        is_list = isinstance(getattr(Config(), name), list)
        settings[name] = settings.get(name, []) + (value if isinstance(value, list) else [value]) if is_list else value
    try:
        config = msgspec.convert(settings, Config, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}") from None

    def absolute(name: str) -> str:
        return str(path.parent / Path(name).expanduser())

    config.allow_path, config.rules = list(map(absolute, config.allow_path)), list(map(absolute, config.rules))
    config.es_mapping = config.es_mapping and absolute(config.es_mapping)
    config.es_ca_file = config.es_ca_file and absolute(config.es_ca_file)
    for name in _SECRETS:
        if text := getattr(config, name):
            setattr(config, name, anchored(text, path.parent))
    return config


def config_of(data_folder: Path) -> Config:
    """A data folder need not have one."""
    return read_config(data_folder / FILE_NAME) if (data_folder / FILE_NAME).exists() else Config()


def _setting_named(key: str, value: Any, path: Path) -> str:
    name = key.lower().replace("-", "_")
    if name == "rules" and isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return "rule"
    if (name := _PLURALS.get(name, name)) not in Config.__struct_fields__:
        known = Config.__struct_fields__
        advice = did_you_mean(name, known) or f"the settings are {', '.join(known)}"
        raise UsageError(f"{path}: unknown setting {key!r}; {advice}")
    return name
