"""What a source that is added or edited over HTTP may not do to the machine that polls it."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tidings.credentials import is_reference
from tidings.errors import Refused, SourceError
from tidings.fetching.addresses import host_name, local_path, refuse_link_local
from tidings.fetching.options import Options, declared

# Git and ssh take the first for an option, and git the second for a program to run.
_LIKE_AN_OPTION = re.compile(r"\s*-[-a-z]|.*(?:://|@)-", re.IGNORECASE)
_NAMES_A_TRANSPORT = re.compile(r"[\w+.-]+::")


class Confinement:
    """Make one for each request, since it remembers the hosts that it has looked up."""

    def __init__(self, allowed_paths: Iterable[Path]) -> None:
        self._allowed = [path.resolve() for path in allowed_paths]
        self._harmless_hosts: set[str] = set()

    def admit_address(self, field: str, address: str) -> None:
        if _LIKE_AN_OPTION.match(address) or _NAMES_A_TRANSPORT.match(address):
            raise Refused(f"{field}: over HTTP, an address cannot pass options or name a program")
        if local_path(address) is None:
            self._admit_host(field, address)
        else:
            self._admit_path(field, address)

    def admit_options(self, options: type[Options], values: Mapping[str, Any]) -> None:
        """`values` are under their options' proper names."""
        for name, value in values.items():
            option = declared(options)[name]
            if option.trusted and value:
                raise Refused(f"{name}: over HTTP, an option cannot name a program or a place to write")
            if option.fetch_only:
                continue  # a source never gets these, so a place to download into does no harm
            members = value.split(",") if isinstance(value, str) and option.kind is list else value
            for text in members if isinstance(members, list) else [value]:
                if isinstance(text, str) and text:
                    self._admit_text(name, text, is_secret=option.secret, is_path=option.path)

    def _admit_text(self, name: str, text: str, *, is_secret: bool, is_path: bool) -> None:
        if is_secret and is_reference(text.strip()):
            raise Refused(f"{name}: over HTTP, a secret cannot name an environment variable or a file")
        if is_path:
            self._admit_path(name, text)
        elif not is_secret and _LIKE_AN_OPTION.match(text):
            raise Refused(f"{name}: over HTTP, a value cannot look like a program's option")
        elif "://" in text or name == "proxy":
            self._admit_host(name, text if "://" in text else f"http://{text}")

    def _admit_path(self, field: str, text: str) -> None:
        path = local_path(text) or Path(text)
        real = Path(os.path.realpath(path)) if path.is_absolute() and str(path).isprintable() else None
        if not (real and any(real.is_relative_to(folder) for folder in self._allowed)):
            raise Refused(
                f"{field}: over HTTP, a local path must be absolute and lie in a folder given as --allow-path"
            )

    def _admit_host(self, field: str, address: str) -> None:
        if (host := host_name(address)) and host not in self._harmless_hosts:
            try:
                refuse_link_local(host)
            except SourceError as error:
                raise Refused(f"{field}: {error}") from None
            self._harmless_hosts.add(host)
