"""Telling the plain cases of a program from a human."""

import re

from tidings.model import Identity

# "Bot" must be a word of its own, for the Talbots and Abbots.
_SAYS_SO = re.compile(r"\[bot\]|[-_.](?:ro)?bot\d*$|^(?:ro)?bot[-_.]|(?-i:[a-z]Bot$)", re.IGNORECASE)
_CALLED_SO = re.compile(
    r"(?:\S+ ){2,}(?:ro)?bot|(?:\S+ )?(?:(?:build|ci|release|merge|github|gitlab|test|translation) (?:ro)?bot)",
    re.IGNORECASE,
)
_WELL_KNOWN = re.compile(
    r"(?:ro)?bot|ci|bors|buildbot|codecov(?:[- ]\w+)?|coveralls|dependabot(?:[- ]\w+)?|greenkeeper|renovate(?: ?bot)?"
    r"|github[- ]actions?|gitlab[- ]ci|travis[- ]ci|circleci|appveyor|azure[- ]pipelines|teamcity|zuul"
    r"|jenkins[- ](?:ci|build\w*)|(?:hosted )?weblate|transifex|mergify|pre-commit-ci|cvs2(?:svn|git)"
    r"|mailer-daemon|mail delivery (?:subsystem|system)",
    re.IGNORECASE,
)


def is_bot(identity: Identity) -> bool:
    name, login = identity.name or "", identity.username or ""
    mailbox = (identity.email or "").partition("@")[0]
    # Humans commit under a bot's address, and Jenkins is also a surname.
    spellings = [login, name, *([] if " " in name and "[bot]" not in mailbox else [mailbox])]
    return (
        any(_SAYS_SO.search(each) or _WELL_KNOWN.fullmatch(each) for each in spellings)
        or bool(_CALLED_SO.fullmatch(name))
        or (name or login).lower() == "jenkins"
    )
