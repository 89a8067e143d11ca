"""What can be read from one identity, and the clues under which its likes are found."""

import re
import sys
from hashlib import blake2b
from typing import NamedTuple

from tidings.model import Identity
from tidings.people import addresses, names
from tidings.people.addresses import compared
from tidings.people.bots import is_bot
from tidings.people.names import Name

_IMPORTED = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|localhost")  # by git-svn and its kind
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_DIGITS = "0123456789"


class Traits(NamedTuple):
    inbox: str | None  # the same for all who are reached by one address
    aliased: bool = False
    accounts: tuple[tuple[str, str], ...] = ()  # each a host, and a login or a number there
    name: Name = ()
    number: str = ""  # in the name
    formal: bool = False  # whether the name was written as one, with spaces
    called: str = ""  # the name, where it is a single word that looks like a given name
    handles: tuple[str, ...] = ()  # logins, mailboxes and nicknames
    logins: tuple[str, ...] = ()  # the handles that a service gave out
    host: str | None = None  # unless it is one for everybody
    makeshift: bool = False  # whether the address is only that of a computer
    bot: bool = False
    sure_clues: tuple[str, ...] = ()
    loose_words: str = ""  # as one text they take a fifth of the memory

    @property
    def loose_clues(self) -> list[str]:
        return self.loose_words.split()


def clue(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


def stem(handle: str) -> str:
    return handle.strip(_DIGITS)


def traits_of(identity: Identity, own_address: str | None) -> Traits:
    written, email = addresses.unrelayed(identity.name or ""), compared(identity.email)
    if email.endswith(f"@{addresses.PSEUDONYM_HOST}"):
        return Traits(email, sure_clues=(email,))
    relayed = addresses.is_relayed(identity.name or "")
    aliased = own_address not in (None, email)
    in_name = _ADDRESS.search(written.lower()) if "@" in written and not own_address else None
    address = addresses.undisguised(own_address or (in_name[0] if in_name else email))
    if relayed and address == email and not aliased:  # it is the list's, unless it hides the sender's
        address = ""
    inbox = addresses.inbox(address) if aliased or addresses.is_personal(address) else None
    mailbox, _, host = address.rpartition("@") if "@" in address else (address, "", "")
    mailbox = mailbox.partition("+")[0]

    accounts, logins = [], []
    if identity.username and names.plain_name(identity.username.partition("@")[0]):
        accounts.append((identity.realm, compared(identity.username)))
        if any(map(str.isalpha, identity.username)):  # a number or an IP address means nothing elsewhere
            logins.append(identity.username.partition("@")[0])
    if account := addresses.forge_account(address):
        forge, mailbox, number = account
        accounts += [(forge, mailbox), *([(forge, f"#{number}")] if number else [])]
    if account or _IMPORTED.fullmatch(host):
        logins.append(mailbox)

    plain = names.plain_name(written)
    name = tuple(map(sys.intern, names.words_of(plain)))
    handles = [*logins, mailbox, plain if " " not in plain else ""]
    own_host = bool(host) and not addresses.is_public(host)
    is_vanity = mailbox == "me" or (addresses.is_role(mailbox) and len(name) > 1)  # unlike a project's lists
    if own_host and is_vanity and host.count(".") == 1:  # me@inesvale.org
        handles.append(host.partition(".")[0])
    usable = _usable(handles)

    sure = [*([inbox] if inbox else []), *(f"{login} on {where}" for where, login in accounts)]
    if len(whole := names.whole_words(name)) > 1:
        sure.append(" ".join(sorted(whole)))
    loose = {*usable, *map(stem, usable), *names.spelled_in_full(name), *names.abbreviated(name), *name[:1], *name[-1:]}
    return Traits(
        inbox=inbox,
        aliased=aliased,
        accounts=tuple(accounts),
        name=name,
        number=names.number_of(plain),
        formal=" " in plain and len(name) > 1,
        called=name[0] if plain.istitle() and plain.isalpha() and name else "",
        handles=usable,
        logins=tuple({*map(names.squashed, logins)}.intersection(usable)),
        host=sys.intern(host) if own_host else None,
        makeshift=bool(host) and addresses.is_machine(host),
        bot=is_bot(identity),
        sure_clues=tuple(sure),
        loose_words=" ".join([each for each in loose if len(each) > 2]),
    )


def _usable(handles: list[str]) -> tuple[str, ...]:
    telling = {names.squashed(each) for each in {*handles} if each and not addresses.is_shared(each.lower())}
    return tuple([each for each in telling if len(each) > 1 and not addresses.is_role(stem(each))])
