"""What users can say about a person."""

from typing import Any

from msgspec import Struct


class Profile(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """None says nothing, and an empty text says that there is none. Of two that disagree, the later stands."""

    username: str | None = None
    name: str | None = None
    team: str | None = None
    organization: str | None = None
    bot: bool | None = None
    time: float = 0

    def said(self) -> dict[str, Any]:
        return {field: value for field in FIELDS if (value := getattr(self, field)) is not None}


FIELDS = "username", "name", "team", "organization", "bot"
