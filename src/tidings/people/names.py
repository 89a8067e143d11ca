"""Reading and comparing personal names, across accents, case, order, initials and slips of the finger."""

import re
from enum import IntEnum

from anyascii import anyascii

from tidings.people.common_names import SHORT_FORMS

Name = tuple[str, ...]  # its words, in lower-case ASCII

_MOST_WORDS = 8
_ASIDE = re.compile(r"\s[(\[<\"].*?(?:[)\]>\"]|$)|\s[-|@]\s.*|\S+@\S+|^\S+\\")
_WORD = re.compile(r"[a-z]+")
_HUMP = re.compile(r"(?<=[a-z]{2})(?<!Mac)(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NOT_ALPHANUMERIC = re.compile(r"[^a-z0-9]+")
_TITLES = frozenset({"dr", "prof", "phd", "jr", "sr", "ii", "iii", "mr", "mrs", "ms"})
_PLACEHOLDER = re.compile(
    r"unknown\w*|anonymous\w*|no(?:ne|body|name|author)|null|root|ghost|deleted\w*|(?:system)?admin(?:istrator)?|ubuntu"
    r"|(?:your|my|full|user|first|test)(?:full|user)?name\w*|firstlast|(?:test|git|default|ec2|local|live|cloud)?user"
    r"|author|owner|test|me|notspecified|codespace|vagrant|convertrepo"
    r"|(?:admin|build|demo|dev|example|former|guest|new|service|system|test|ubuntu)(?:user|account|member)"
)
_NUMBER = re.compile(r"[1-9]\d*|0(?!\d)|\b(?:jr|sr|ii|iii)\b")
_FEMININE = ("a", "e", "ia", "ina", "ine", "la", "le", "na", "ne")
_SOUNDING_ALIKE = {"c", "k"}, {"i", "y"}, {"j", "y"}, {"v", "w"}
_SPELLED_OUT = re.compile(r"(?<=[aou])e")  # Müller is also Mueller


class Likeness(IntEnum):
    DIFFERENT = 0
    ONE_WORD = 1
    INITIALS = 2
    VARIANT = 3
    SAME = 4


def squashed(text: str) -> str:
    text = (text if text.isascii() else anyascii(text)).lower()
    return text if text.isalnum() else _NOT_ALPHANUMERIC.sub("", text)


def plain_name(written: str) -> str:
    """A name in ASCII without what people add to it, or nothing if it is a placeholder."""
    text = _ASIDE.sub("", written).strip()
    text = text if text.isascii() else anyascii(text)
    return "" if _PLACEHOLDER.fullmatch(squashed(text)) else text


def words_of(plain: str) -> Name:
    family, comma, given = plain.partition(",")
    text = f"{given} {family}" if comma else plain if " " in plain else _HUMP.sub(" ", plain)
    words = _WORD.findall(text.lower().replace("'", ""))
    return tuple([word for word in words if word not in _TITLES][:_MOST_WORDS])


def number_of(plain: str) -> str:
    """What tells namesakes apart: the 4 of User4, or a Jr."""
    return " ".join(_NUMBER.findall(plain.lower()))


def whole_words(name: Name) -> Name:
    """Without its initials."""
    return tuple([word for word in name if len(word) > 1])


def is_full(name: Name) -> bool:
    return len(whole_words(name)) > 1


def spelled_in_full(name: Name) -> list[str]:
    """The logins that hold a whole given name and a whole family name."""
    logins, whole = ["".join(name)] if len(name) > 1 else [], whole_words(name)
    for other in whole[1:]:
        logins += whole[0] + other, other + whole[0]
    return logins


def abbreviated(name: Name) -> dict[str, str]:
    """The logins that hold one whole word and initials, each with that word."""
    logins = {}
    if len(name) > 1:
        first, last = name[0], name[-1]
        if len(last) > 1:
            initials = "".join([word[0] for word in name[:-1]])
            logins[first[0] + last] = logins[initials + last] = logins[last + first[0]] = last
        if len(first) > 1:
            logins[first + last[0]] = logins[last[0] + first] = first
    return logins


def likeness(one: Name, other: Name) -> tuple[Likeness, Name]:
    """How alike two names of several words are, and the whole words that they share."""
    if len(one) > len(other) or (len(one) == len(other) and one > other):
        one, other = other, one
    left, spare, shared = [], list(other), Name()
    for word in one:
        if word not in spare:
            left.append(word)
        else:
            spare.remove(word)
            shared += (word,) if len(word) > 1 else ()
    if not (left or spare) or "".join(one) == "".join(other):
        return (Likeness.SAME, whole_words(one)) if is_full(one) else (Likeness.INITIALS, shared)
    if not shared:
        return Likeness.DIFFERENT, ()
    whole = len(shared)
    for word in left:
        for partner in spare:
            if _stands_for(word, partner):
                break
        else:
            return Likeness.ONE_WORD, shared
        spare.remove(partner)
        whole += min(len(word), len(partner)) > 1
    if whole < 2:
        return Likeness.INITIALS, shared
    if any(len(word) > 1 for word in spare) and shared != tuple(word for word in other if word in shared):
        return Likeness.ONE_WORD, shared  # Vale Ines Roux is not Ines Vale
    only_initials_differ = len(shared) == whole and all(len(word) == 1 for word in spare)
    return (Likeness.SAME if only_initials_differ else Likeness.VARIANT), shared


def _are_two_names(short: str, long: str) -> bool:
    """Close as they are, Paul and Paula, Julia and Julian, Mario and Maria, or Harry and Larry are relatives."""
    if len(short) < 4:
        return False
    if len(short) < len(long):
        return long.removeprefix(short) in (("n", "s") if short.endswith("a") else _FEMININE)
    return (short[:-1] == long[:-1] and {short[-1], long[-1]} == {"a", "o"}) or (
        short[1:] == long[1:] and {short[0], long[0]} not in _SOUNDING_ALIKE
    )


def _stands_for(one: str, other: str) -> bool:
    is_short_form = (one, other) in SHORT_FORMS
    if one[0] != other[0] and one[-1] != other[-1] and not is_short_form:  # as with nearly all words
        return False
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    return (
        is_short_form
        or (long.startswith(short) and len(short) != 2)
        or (len(short) > 4 and _is_a_slip(short, long))
        or (len(short) > 3 and _SPELLED_OUT.sub("", one) == _SPELLED_OUT.sub("", other))
    ) and not _are_two_names(short, long)


def _is_a_slip(short: str, long: str) -> bool:
    """Whether one letter is missing or wrong, or two have changed places."""
    while short and short[0] == long[0]:
        short, long = short[1:], long[1:]
    return long[1:] in (short, short[1:]) or long == short[1::-1] + short[2:]
