"""Which email addresses say who someone is, and how lists and forges disguise them."""

import re
import unicodedata

from tidings.store.encoding import indexable
from tidings.text import one_line

PSEUDONYM_HOST = "pseudonym.invalid"

_SHARED_MAILBOX = re.compile(
    r"(?:.*[-+._])?(?:no[-._]?reply|do[-._]?not[-._]?reply|daemon|bounces?)(?:[-+._].*)?"
    r"|notifications?|root|nobody|unknown|none|null|anonymous|devnull|you|your[-._]?(?:e?mail|name)\w*"
    r"|jira|bugzilla|gerrit|gitbox|gitgitgadget|ubuntu|vagrant|ec2-user|www-data|example|\W*"
    r"|.*(?:\.\.\.|…|\*\*\*).*"  # archives that hide addresses leave a start that many share
)
_UNSET_HOST = re.compile(r"localhost(?:\.localdomain)?|.*\(none\)|none|unknown|\.\.\.|…|x{4,}[x.]*")
_STOCK_ADDRESS = re.compile(r"(?:user|test|name|e?mail)@(?:example|test|domain|e?mail)\.\w+|foo@bar\.com")
_RELAYED_NAME = re.compile(r"\svia\s(?=\S)|\(via\s", re.IGNORECASE)  # "Ines Vale via dev", under the list's address
_ROLE = re.compile(
    r"admin\w*|bugs?|build\w*|cod(?:e|ing)|commits?|contact|debian|dev|devel\w*|e?mail|git|github|gitlab|guest|hello"
    r"|help|hi|home|info|kernel|linux|lists?|login|me|office|opensource|oss|owner|pi|public|release|security|software"
    r"|spam|support|svn|team|test|users?|web|webmaster|work"
    r"|announce|builds|community|developers|discuss(?:ion)?|docs|engineering|general|issues|jobs|maintainers?|marketing"
    r"|notices|ops|postmaster|press|private|qa|reviews?|sales|service|staff|sysadmin"
)
_DISGUISES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"^mailto:|^[\s\"'<\[“”‘’]+|[\s\"'>\]“”‘’]+$|\.invalid$(?<!@invalid)|[-_.]?no_?spam[-_.]?", ""),  # noqa: RUF001
        (r"^([^@]+?)(?: at | ?[\[(]at[\])] ?|_at_|-at-)(?=[^@]+$)", r"\1@"),
        (r" dot | ?[\[(]dot[\])] ?", "."),
        (r"^srs0=[^=]+=[^=]+=([^=]+)=([^@]+)@.*", r"\2@\1"),  # a forwarder's
        (r"^([^=@]+)=(?:40)?([\w-]+(?:\.[\w-]+)+)@.*", r"\1@\2"),  # Mailman's and groups.io's, for DMARC
        (r"@googlemail\.com$", "@gmail.com"),
    )
]
_PLAIN = re.compile(r"(?!.*(?:spam|\.invalid|googlemail))[\w.+-]+@[\w.-]+")
_NOREPLY = re.compile(r"(?:(\d+)[+-])?([^@]+)@(?:users\.)?noreply\.(.+)")
_PUBLIC_HOST = re.compile(
    r"(?:gmail|hotmail|outlook|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail|pm|gmx|web|free|mail|yandex"
    r"|qq|foxmail|163|126|naver|fastmail|posteo|pobox|example)(?:\.\w{2,3}){1,2}|.*\bnoreply\..*|users\..*"
)


def compared(text: str | None) -> str:
    """A name or an address as it is compared."""
    return indexable(unicodedata.normalize("NFC", one_line(text or "").lower()))


def is_personal(address: str) -> bool:
    """False for what tools fill in and many people share, such as root@localhost."""
    mailbox, _, host = address.rpartition("@")
    return bool(mailbox and host) and not (
        is_shared(mailbox) or _UNSET_HOST.fullmatch(host) or _STOCK_ADDRESS.fullmatch(address)
    )


def is_shared(mailbox: str) -> bool:
    return bool(_SHARED_MAILBOX.fullmatch(mailbox))


def is_role(mailbox: str) -> bool:
    """True for a mailbox that says nothing of its owner, and that a team may share."""
    return bool(_ROLE.fullmatch(mailbox))


def is_machine(host: str) -> bool:
    """True for the name of somebody's own computer, which git takes when it was given no address."""
    return "." not in host or host.endswith((".(none)", ".local", ".localdomain", ".lan", ".home", "-domain"))


def is_public(host: str) -> bool:
    """True where strangers have their addresses side by side."""
    return bool(_PUBLIC_HOST.fullmatch(host) or _UNSET_HOST.fullmatch(host))


def is_relayed(name: str) -> bool:
    return bool(_RELAYED_NAME.search(name))


def unrelayed(name: str) -> str:
    return _RELAYED_NAME.split(name)[0].strip("'\" ")


def undisguised(address: str) -> str:
    if not _PLAIN.fullmatch(address):
        for disguise, plain in _DISGUISES:
            address = disguise.sub(plain, address)
    return address


def inbox(address: str) -> str:
    """The same for all spellings that reach one inbox."""
    mailbox, _, host = address.rpartition("@")
    if not _NOREPLY.fullmatch(address):
        mailbox = mailbox.partition("+")[0] or mailbox
    return f"{mailbox.replace('.', '') if host == 'gmail.com' else mailbox}@{host}"


def forge_account(address: str) -> tuple[str, str, str | None] | None:
    """The host, login and number of the account behind a forge's noreply address."""
    found = _NOREPLY.fullmatch(address)
    return (found[3], found[2], found[1]) if found else None
