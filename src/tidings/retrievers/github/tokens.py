"""Which token a request carries. What is learnt here outlives a poll, since quotas and an App's tokens do."""

import time
from dataclasses import replace
from pathlib import Path

lazy import jwt

from tidings.errors import Denied, SourceError, missing_extra
from tidings.fetching import Context
from tidings.fetching.client import Client
from tidings.retrievers.github.options import GitHubOptions

_APP_TOKEN_SECONDS = 50 * 60  # of the hour that it lasts

_refilled_at: dict[tuple[str, str], float] = {}
_app_tokens: dict[tuple[object, ...], tuple[str, float]] = {}


def seconds_until_refill(token: str, quota: str) -> float:
    return max(_refilled_at.get((token, quota), 0) - time.time(), 0)


def note_spent(token: str, quota: str, seconds: float) -> None:
    _refilled_at[token, quota] = time.time() + seconds


def app_token(api: str, options: GitHubOptions, context: Context) -> str:
    """A token of the App's installation for this owner."""
    key = (api, options.github_app_id, options.github_app_pk_filepath, options.owner)
    token, good_until = _app_tokens.get(key, ("", 0))
    if good_until < time.time():
        token = _App(api, options, context).installation_token(options.owner)
        _app_tokens[key] = token, time.time() + _APP_TOKEN_SECONDS
    return token


class _App(Client):
    accept = "application/vnd.github+json"

    def __init__(self, api: str, options: GitHubOptions, context: Context) -> None:
        super().__init__(api, options, replace(context, record=None))
        self._proof = _proof_of_identity(options)
        self.keep_secret(self._proof)

    def sign_in(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._proof}"}

    def installation_token(self, owner: str) -> str:
        """Where the owner has not installed the App, any installation reads what is public."""
        installations = self.listed("app/installations", {"per_page": 100})
        if not installations:
            raise Denied(f"the GitHub App is installed nowhere; install it for {owner}")
        chosen = max(installations, key=lambda each: (each["account"] or {}).get("login", "").lower() == owner.lower())
        return str(self.json(self.request("POST", f"app/installations/{chosen['id']}/access_tokens", {}))["token"])


def _proof_of_identity(options: GitHubOptions) -> str:
    try:
        load_key = jwt.Key.load
    except ImportError:
        raise missing_extra("github", "signing in as a GitHub App") from None
    path, now = Path(options.github_app_pk_filepath or "").expanduser(), int(time.time())
    claims = {"iss": str(options.github_app_id), "iat": now - 60, "exp": now + 540}  # clocks may differ by a minute
    try:
        return jwt.encode(claims, load_key(path.read_bytes(), "RS256"), "RS256")
    except OSError as error:
        raise SourceError(f"cannot read the App's key from {path}: {error.strerror}") from None
    except jwt.PyJWTError, ValueError, TypeError, AttributeError:
        raise SourceError(f"{path} is not an RSA private key in PEM format") from None
