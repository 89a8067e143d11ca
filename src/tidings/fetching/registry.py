"""The retrievers by name: Tidings' own, and those in the entry-point group `tidings.retrievers`."""

import logging
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any
lazy from importlib.metadata import entry_points

from tidings.errors import TidingsError, UsageError
lazy from tidings.fetching.backend import Backend

log = logging.getLogger(__name__)

# Named, not imported, so that a command pays only for the retriever it uses.
# `tidings add` tries them in this order: many pages advertise a feed, so rss comes last.
_BUILT_IN = {
    "github": "tidings.retrievers.github:GitHub",
    "githubql": "tidings.retrievers.github:GitHubQL",
    "gitlab": "tidings.retrievers.gitlab:GitLab",
    "gitea": "tidings.retrievers.gitea:Gitea",
    "gerrit": "tidings.retrievers.gerrit:Gerrit",
    "launchpad": "tidings.retrievers.launchpad:Launchpad",
    "jira": "tidings.retrievers.jira:Jira",
    "confluence": "tidings.retrievers.confluence:Confluence",
    "bugzillarest": "tidings.retrievers.bugzilla:BugzillaREST",
    "bugzilla": "tidings.retrievers.bugzilla:Bugzilla",
    "redmine": "tidings.retrievers.redmine:Redmine",
    "trac": "tidings.retrievers.trac:Trac",
    "phabricator": "tidings.retrievers.phabricator:Phabricator",
    "mediawiki": "tidings.retrievers.mediawiki:MediaWiki",
    "jenkins": "tidings.retrievers.jenkins:Jenkins",
    "discourse": "tidings.retrievers.discourse:Discourse",
    "stackexchange": "tidings.retrievers.stackexchange:StackExchange",
    "slack": "tidings.retrievers.slack:Slack",
    "mattermost": "tidings.retrievers.mattermost:Mattermost",
    "rocketchat": "tidings.retrievers.rocketchat:RocketChat",
    "zulip": "tidings.retrievers.zulip:Zulip",
    "matrix": "tidings.retrievers.matrix:Matrix",
    "discord": "tidings.retrievers.discord:Discord",
    "telegram": "tidings.retrievers.telegram:Telegram",
    "supybot": "tidings.retrievers.supybot:Supybot",
    "hyperkitty": "tidings.retrievers.hyperkitty:HyperKitty",
    "pipermail": "tidings.retrievers.pipermail:Pipermail",
    "publicinbox": "tidings.retrievers.publicinbox:PublicInbox",
    "nntp": "tidings.retrievers.nntp:NNTP",
    "imap": "tidings.retrievers.imap:IMAP",
    "cocom": "tidings.retrievers.code:CoCom",
    "codep": "tidings.retrievers.code:CoDep",
    "colang": "tidings.retrievers.code:CoLang",
    "colic": "tidings.retrievers.code:CoLic",
    "coqua": "tidings.retrievers.code:CoQua",
    "covuln": "tidings.retrievers.code:CoVuln",
    "documents": "tidings.retrievers.documents:Documents",
    "svn": "tidings.retrievers.svn:Subversion",
    "git": "tidings.retrievers.git:Git",
    "mbox": "tidings.retrievers.mbox:MBox",
    "rss": "tidings.retrievers.rss:RSS",
}

_LOST_ITS_API = "its service no longer offers the API that Perceval read"
_NOT_SUPPORTED = "Tidings does not support it"
_LACKING = {
    "askbot": (_NOT_SUPPORTED, "rss on the site's feed of questions"),
    "dockerhub": (_NOT_SUPPORTED, "github or gitlab on the image's source"),
    "gitter": (_LOST_ITS_API, "matrix, where its rooms now are"),
    "googlehits": (_LOST_ITS_API, "rss on the feed of a search alert"),
    "groupsio": (_NOT_SUPPORTED, "mbox on the group's export, or imap on a subscribed mailbox"),
    "meetup": (_LOST_ITS_API, "rss on the group's feed of events"),
    "pagure": (_NOT_SUPPORTED, "git for its commits, or gitea once the project has moved to Forgejo"),
    "twitter": (_LOST_ITS_API, "rss on a Mastodon or Bluesky account's feed"),
}


@cache
def _plug_ins() -> dict[str, str]:
    found = {entry.name.lower(): entry.value for entry in entry_points(group="tidings.retrievers")}
    return {name: target for name, target in sorted(found.items()) if name not in _BUILT_IN}


def names() -> list[str]:
    return sorted(_BUILT_IN | _plug_ins())


def load(name: str) -> type[Backend[Any, Any]]:
    target = _BUILT_IN.get(name.lower()) or _plug_ins().get(name.lower())
    if target is None and name.lower() in _LACKING:
        reason, instead = _LACKING[name.lower()]
        raise UsageError(f"there is no type {name!r}, since {reason}; use {instead}")
    if target is None:
        raise UsageError(f"unknown type {name!r}; choose from {', '.join(names())}")
    try:
        backend: type[Backend[Any, Any]] = pkgutil.resolve_name(target)
    except Exception as error:
        raise TidingsError(f"the retriever {name} ({target}) cannot be loaded: {error}") from error
    return backend


def most_specific_first() -> Iterator[tuple[str, type[Backend[Any, Any]]]]:
    """Every retriever that loads. A broken plug-in does not take the others with it."""
    for name in _plug_ins() | _BUILT_IN:
        try:
            yield name, load(name)
        except TidingsError as error:
            log.warning("%s", error)
