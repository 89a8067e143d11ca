"""Pages that come with status 200 and are not the document: bot checks, error pages and broken-off downloads."""

import re

from tidings.model import Reply

_CHALLENGE = re.compile(
    rb"awswaf|gokuProps|_cf_chl_opt|_Incapsula_Resource|captcha-delivery\.com|<title>\s*Just a moment"
    rb"|(?:verify|confirm)(?: that)? you(?:.{1,6}re| are) (?:a human|human|not a robot)"
    rb"|checking your browser|enable JavaScript and cookies to continue",
    re.IGNORECASE,
)
_MARKUP = re.compile(rb"(?is)<(script|style)\b.*?</\1|<[^<>]*>|\s")
_CHALLENGE_BYTES = 32 << 10  # real pages may carry a firewall's script, or speak of robots

_FAULT = (
    r"(?:page|document|file|resource|url) (?:was |is |could |can)?not (?:be )?(?:found|available)|page unavailable"
    r"|(?:page|document|file) (?:you \w+ |you are looking for )?does not exist|404 not found|error 404"
    r"|internal server error|bad gateway|gateway time-?out|too many requests|access denied|an error (?:has )?occurred"
    r"|(?:service|temporarily|currently) unavailable|(?:under|down for) maintenance|something went wrong"
    r"|page (?:introuvable|non trouvée)|seite nicht gefunden|página no encontrada|pagina non trovata"
)
_STATUS = r"(?:(?:http )?(?:error )?(?:40[0-4]|410|429|50[0-4]))"
_ERROR_TITLE = re.compile(rf"(?i)(?:{_STATUS} )?(?:{_FAULT}|error|not found)[.!]?|{_STATUS} forbidden")
_DOUBTFUL_TITLE = re.compile(rf"(?i){_STATUS}|forbidden|maintenance|oops!?")
_ERROR_PHRASE = re.compile(_FAULT, re.IGNORECASE)
_ERROR_WORD = re.compile(
    r"\b(?:error|erreur|fehler|sorry|unavailable|maintenance|not found|try again|(?:log|sign) in)\b", re.IGNORECASE
)
_BRIEF_CHARACTERS = 300
_CLOSING = re.compile(rb"</(?:html|body)\s*>", re.IGNORECASE)


def is_challenge(reply: Reply) -> bool:
    """For those that lack the headers which the base client knows. No document comes with status 202."""
    if reply.status == 202:
        return True
    if len(reply.body) > _CHALLENGE_BYTES or not (
        reply.body.lstrip().startswith(b"<") and _CHALLENGE.search(reply.body)
    ):
        return False
    return len(_MARKUP.sub(b"", reply.body)) < 2 * _BRIEF_CHARACTERS


def is_error_page(title: str, text: str) -> bool:
    headings = re.split(r" [-\N{EN DASH}|] |: ", title)[:2] + text.split("\n", 1)[:1]
    if len(text) < 20 * _BRIEF_CHARACTERS and (
        any(map(_ERROR_TITLE.fullmatch, headings))
        or (any(map(_DOUBTFUL_TITLE.fullmatch, headings)) and _ERROR_WORD.search(text))
    ):
        return True
    return len(text) < _BRIEF_CHARACTERS and bool(_ERROR_PHRASE.search(text))


def stands_in_for(text: str, known_text: str) -> bool:
    """Whether a long document has given way to a few words of apology."""
    return len(text) < min(len(known_text) // 5, 10 * _BRIEF_CHARACTERS) and bool(_ERROR_WORD.search(text))


def is_cut_short(page: bytes, known_page: bytes = b"") -> bool:
    """HTML may leave out its last tags, but XHTML may not, and a page that had them does not lose them."""
    if _CLOSING.search(page, max(len(page) - 4096, 0)) or _CLOSING.search(page):
        return False
    ends_in_a_tag = re.search(rb"</?[a-zA-Z][^<>]*\Z", page[-2048:])
    return bool(ends_in_a_tag or b"www.w3.org/1999/xhtml" in page[:1024] or _CLOSING.search(known_page))
