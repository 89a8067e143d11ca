"""What Jira and Confluence have in common."""

import re
from contextlib import suppress

from tidings.errors import Blocked, Denied, SourceError
from tidings.model import Identity, Json, Reply
from tidings.retrievers.sites import SiteClient, realm

_FAILED_SIGN_IN = re.compile("FAILED|DENIED")


class Rejected(SourceError):
    """The service finds fault with the request."""


class AtlassianClient(SiteClient):
    def check(self, reply: Reply) -> None:
        try:
            super().check(reply)
        except Blocked:
            raise
        except SourceError as error:
            message = str(error).replace(reply.url, reply.url.partition("?")[0])
            with suppress(SourceError, AttributeError, TypeError):
                answer = self.json(reply)
                if said := answer.get("message") or " ".join(answer.get("errorMessages")):
                    message += f": {said}"
            raise (Rejected if reply.status == 400 else type(error))(message) from None
        # Wrong credentials may be taken for none, and the reply then just holds less.
        failed = _FAILED_SIGN_IN.search(reply.headers.get("x-seraph-loginreason", ""))
        if self.sign_in() and (failed or reply.headers.get("x-ausername") == "anonymous"):
            raise Denied(f"{self.base_url} refused the credentials; Cloud takes an address as username, and a token")


def is_cloud_address(url: str) -> bool:
    return realm(url).endswith(".atlassian.net")


def person(site: str, user: Json | None) -> Identity | None:
    """None for a visitor and for a deleted account."""
    if not user or user.get("type") in ("anonymous", "unknown") or user.get("accountId") == "unknown":
        return None
    name = user.get("displayName") or user.get("publicName")
    login = user.get("name") or user.get("username") or user.get("accountId")
    if name == "Former user" or not (name or login):
        return None
    return Identity(realm(site), name, user.get("emailAddress") or user.get("email") or None, login)
