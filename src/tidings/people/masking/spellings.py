"""The ways in which the people to be hidden may be spelled."""

import re
import unicodedata
from collections.abc import Iterable

from msgspec import Struct

from tidings.model import Identity
from tidings.people import addresses, names
from tidings.people.common_names import COMMON

ADDRESSES = re.compile(
    r"(?<![\w.+=-])([\w.+=-]++)(?:\[bot\])?(?:@|%40| at | ?[\[(]at[\])] ?)(?=([\w-]++(?:\.[\w-]++)*+))"
)
WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])++")
UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
_ACCENTS = re.compile("[\u0300-\u036f]")


class Masked(Struct, frozen=True):
    """One person to hide, and the namesakes who are to be left alone."""

    pseudonym: str
    identities: list[Identity]
    namesakes: list[Identity] = []

    @property
    def address(self) -> str:
        return f"{self.pseudonym}@{addresses.PSEUDONYM_HOST}"


class Spellings:
    def __init__(self, hidden: Iterable[Masked]) -> None:
        self.exact: dict[Identity, Masked] = {}
        self.addresses: dict[str, Masked] = {}
        self.phrases: dict[str, dict[tuple[str, ...], Masked]] = {}  # by their first word
        self.initialled: dict[tuple[str, str], Masked] = {}
        self.unspaced: dict[str, Masked] = {}
        self.logins: dict[str, Masked] = {}
        self.unmistakable: set[str] = set()  # the logins that are no ordinary word
        self.own_words: dict[str, set[str]] = {}  # by pseudonym
        self.pseudonyms: dict[str, Masked] = {}
        self.spared: set[str] = set()
        for person in hidden:
            self._learn(person)
        self.needles = {*self.phrases, *map(folded, self.unspaced), *self.logins, "=?"}
        self.needles |= {folded(each.email or "").partition("@")[0].partition("+")[0] for each in self.exact} - {""}

    def _learn(self, person: Masked) -> None:
        self.pseudonyms[person.pseudonym] = self.pseudonyms[person.address] = person
        self.spared |= {folded(text) for each in person.namesakes for text in (each.email, each.username) if text}
        self.own_words[person.pseudonym] = set()
        logins, mailboxes = set[str](), set[str]()
        for each in person.identities:
            self.exact[each] = person
            name, email = addresses.unrelayed(each.name or ""), addresses.undisguised(addresses.compared(each.email))
            words = _words(name) if names.plain_name(name) else ()
            self.own_words[person.pseudonym].update(words, [folded(name)])
            mailbox, _, host = email.rpartition("@")
            is_own = not addresses.is_relayed(each.name or "") and not addresses.is_shared(mailbox)
            if is_own and (found := ADDRESSES.match(email)):
                self.addresses[inbox_of(*found.groups())] = person
                mailboxes.add(mailbox)
            elif words and host:
                self._add_phrase((*words, *_words(email)), person)
            is_name = self._learn_name(name, words, person)
            if words and not is_name and (not email or folded(name) == mailbox or not name.istitle()):
                logins.add(folded(name))
            account = addresses.forge_account(email)
            logins.update(folded(login) for login in (each.username, account and account[1]) if login)
        self._learn_logins(logins, mailboxes, person)

    def _learn_name(self, name: str, words: tuple[str, ...], person: Masked) -> bool:
        """False for a lone word."""
        if names.is_full(words):
            for phrase in words, (words[0], words[-1]), (words[-1], *words[:-1]), (words[-1], words[0]):
                self._add_phrase(phrase, person)
            if words[-1] not in COMMON:
                self.initialled[words[0][0], words[-1]] = person
        elif UNSPACED.fullmatch(name):
            self.unspaced[name] = person
        elif len(words) > 1 and " " in name:
            self._add_phrase(words, person)
        else:
            return False
        return True

    def _learn_logins(self, logins: set[str], mailboxes: set[str], person: Masked) -> None:
        in_names = {word for each in person.identities if each.name and " " in each.name for word in _words(each.name)}
        # A mailbox's name is often a login somewhere.
        for mailbox in mailboxes - in_names:
            if len(mailbox) > 4 and not addresses.is_role(mailbox) and mailbox not in COMMON:
                self.logins.setdefault(mailbox, person)
        for login in logins:
            self.logins[login] = person
            derived = any(len(word) > 2 and word in login and word != login for word in in_names)
            if len(login) > 3 and not login.isdigit() and (derived or not login.isalpha()):
                self.unmistakable.add(login)

    def _add_phrase(self, words: tuple[str, ...], person: Masked) -> None:
        self.phrases.setdefault(words[0], {})[words] = person


def folded(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))


def _words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(folded(text)))


def inbox_of(mailbox: str, host: str) -> str:
    return addresses.inbox(f"{mailbox}@{host}".lower().removesuffix(".invalid"))
