"""Sources' secrets at rest: references stay references, and values are encrypted under a key that is kept apart."""

import os
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from secrets import token_urlsafe
from tempfile import NamedTemporaryFile

lazy from cryptography.fernet import Fernet, InvalidToken

from tidings.credentials import resolve
from tidings.errors import StoreError

KEY_VARIABLE = "TIDINGS_SECRET_KEY"

_SEALED = "sealed:"
_SHORTEST_KEY = 32


def is_sealed(stored: str) -> bool:
    return stored.startswith(_SEALED)


class Vault:
    """Its key is in the environment, which suits machines that share a database, or else in a file."""

    def __init__(self, key_file: Path) -> None:
        self._key_file = key_file
        self._given = os.environ.get(KEY_VARIABLE)
        self.place = KEY_VARIABLE if self._given else str(key_file)

    def seal(self, secret: str, former: str = "") -> str:
        """`former` is kept if it holds this secret, so that giving a secret again changes nothing."""
        with suppress(StoreError):
            if is_sealed(former) and self._unseal(former) == secret:
                return former
        return _SEALED + self._cipher.encrypt(secret.encode()).decode()

    def open(self, stored: Mapping[str, str]) -> dict[str, str]:
        """The values of sealed secrets, and of references to the environment or a file."""
        return {name: self._unseal(text) if is_sealed(text) else resolve(text) for name, text in stored.items()}

    def _unseal(self, sealed: str) -> str:
        try:
            return self._cipher.decrypt(sealed.removeprefix(_SEALED)).decode()
        except InvalidToken:
            raise StoreError(
                f"{self.place} is not the key of this source's credentials; "
                "use the key of the machine that added them, or add them again"
            ) from None

    @cached_property
    def _cipher(self) -> Fernet:
        if not self._given and not self._key_file.exists():
            # Linking puts a whole key in place or none, and the first of two racing processes wins.
            with NamedTemporaryFile(dir=self._key_file.parent, buffering=0) as draft, suppress(FileExistsError):
                draft.write(token_urlsafe(_SHORTEST_KEY).encode())
                os.fsync(draft.fileno())
                os.link(draft.name, self._key_file)
        key = (resolve(self._given).encode() if self._given else self._key_file.read_bytes()).strip()
        if len(key) < _SHORTEST_KEY:
            raise StoreError(f"{self.place} does not hold a key, which is at least {_SHORTEST_KEY} random characters")
        return Fernet(urlsafe_b64encode(sha256(key).digest()))
