"""XML files."""

from collections.abc import Iterator

from lxml import etree

from tidings.model import Json
from tidings.retrievers.documents.formats import Unreadable, paragraphs, votes


def parse(body: bytes) -> etree._Element:
    """No entity is expanded and nothing is fetched, so a file costs no more than its size."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(body.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise Unreadable(f"the XML is broken or past a limit: {error.msg}") from None
    if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():  # type: ignore[union-attr]
        raise Unreadable("the XML declares entities, which are not expanded")
    return root


def read(body: bytes) -> Json:
    root = parse(body)
    if root.tag == votes.ROLL_CALLS:
        return votes.roll_calls(root)
    votes.spell_out_results(root)
    return {"content": paragraphs(_lines(root))}


def _lines(element: etree._Element) -> Iterator[str]:
    """An element with words of its own is a paragraph, and the elements within it are its inline markup."""
    if (element.text or "").strip() or any((child.tail or "").strip() for child in element):
        yield "".join(element.itertext())  # type: ignore[arg-type]
    else:
        for child in element.iterchildren("*"):
            yield from _lines(child)
