"""Finding the people to be hidden in running text."""

import re
from collections.abc import Collection, Iterator

from tidings.people import addresses
from tidings.people.masking.spellings import ADDRESSES, UNSPACED, WORD, Masked, Spellings, folded, inbox_of

_ADDRESS_AFTER_NAME = re.compile(r"[\"']? ?<([^\s<>@]+@[^\s<>@]+)>")
_MESSAGE_ID_START = re.compile(r".*\d-(?:git-send-email-)?")  # git ends these ids with the sender's address
_BETWEEN_WORDS = re.compile(r"\0*+(?:[\s,.'\"\u2019_+<>@()-]\0*+){1,6}")
_BARE_TAG = re.compile(r"</?(?:a|b|br|em|font|i|span|strong|u) ?/?>")
_LOGIN = re.compile(r"\w++(?:[.-]\w++)*+")
_BEFORE_LOGIN = re.compile(r"(?:[@~]|user(?: talk)?:|/(?:u|users?|people)/|\.(?:com|org)[:/])$", re.IGNORECASE)
_PSEUDONYM_NEARBY = re.compile(rf"([a-z]+-\d+)@{re.escape(addresses.PSEUDONYM_HOST)}")

_Mention = tuple[int, int, str]  # its start, its end, and what takes its place


def without_mentions(sought: Spellings, text: str) -> str:
    for find in _addresses_in, _phrases_in, _logins_in:
        parts, done = list[str](), 0
        for start, end, pseudonym in find(sought, text):
            if start >= done:
                parts += text[done:start], pseudonym
                done = end
        text = "".join((*parts, text[done:]))
    for run in set(UNSPACED.findall(text)) if sought.unspaced else ():
        for name in _pieces(run, sought.unspaced):
            text = text.replace(name, sought.unspaced[name].pseudonym)
    return text


def _addresses_in(sought: Spellings, text: str) -> Iterator[_Mention]:
    for found in ADDRESSES.finditer(text):
        mailbox, host = found.groups()
        prefix = _MESSAGE_ID_START.match(mailbox[:200])
        for skipped in 0, len(mailbox) - len(mailbox.lstrip(".+=-")), prefix.end() if prefix else 0:
            if person := sought.addresses.get(inbox_of(mailbox[skipped:], host)):
                yield found.start() + skipped, found.end(2), person.address


def _phrases_in(sought: Spellings, text: str) -> Iterator[_Mention]:
    text = _BARE_TAG.sub(lambda tag: "\0" * len(tag[0]), text) if "<" in text else text
    found = list(WORD.finditer(text))
    words = [word[0].lower() for word in found] if text.isascii() else [folded(word[0]) for word in found]
    for at, word in enumerate(words):
        phrases = sought.phrases.get(word)
        for last in range(min(at + 8, len(words) - 1), at, -1) if phrases else ():
            person = phrases and phrases.get(tuple(words[at : last + 1]))
            if person and all(
                _BETWEEN_WORDS.fullmatch(text, found[n].end(), found[n + 1].start()) for n in range(at, last)
            ):
                yield from _with_address(sought, text, found[at].start(), found[last].end(), person)
                break
        # Only as in "A. Long", since "a long" means nobody.
        if len(word) == 1 and (person := sought.initialled.get((word, "".join(words[at + 1 : at + 2])))):
            initial, family = found[at : at + 2]
            if text[initial.end() : family.start()] in (".", ". ") and initial[0].isupper() and family[0][0].isupper():
                yield from _with_address(sought, text, initial.start(), family.end(), person)


def _with_address(sought: Spellings, text: str, start: int, end: int, person: Masked) -> Iterator[_Mention]:
    """An address after the name is the person's too, unless it is a namesake's."""
    after = _ADDRESS_AFTER_NAME.match(text, end)
    if not after or folded(after[1]) not in sought.spared:
        yield start, end, sought.pseudonyms.get(after[1] if after else "", person).pseudonym
        if after and after[1] not in sought.pseudonyms and addresses.is_personal(after[1].lower()):
            yield *after.span(1), person.address


def _logins_in(sought: Spellings, text: str) -> Iterator[_Mention]:
    beside_address = addresses.PSEUDONYM_HOST in text
    for found in _LOGIN.finditer(text):
        word, (start, end) = folded(found[0]), found.span()
        if (person := sought.logins.get(word)) and (
            word in sought.unmistakable
            or _BEFORE_LOGIN.search(text, max(start - 12, 0), start)
            or (text.endswith(" from ", 0, start) and text.startswith("/", end))
        ):
            yield start, end, person.pseudonym
        elif beside_address:
            for near in _PSEUDONYM_NEARBY.finditer(text, max(start - 70, 0), end + 70):
                touches = 0 <= near.start() - end <= 3 or 0 <= start - near.end() <= 3
                if touches and word in sought.own_words.get(near[1], ()):
                    yield start, end, near[1]


def _pieces(run: str, wanted: Collection[str]) -> Iterator[str]:
    pieces = (run[start : start + size] for size in range(min(len(run), 8), 1, -1) for start in range(len(run)))
    return (piece for piece in pieces if piece in wanted)
