"""PDF files."""

import threading
from contextlib import closing

import pypdfium2

from tidings.model import Json
from tidings.retrievers.documents.formats import Unreadable, paragraphs
from tidings.text import one_line

_SOFT_HYPHEN = "\ufffe"  # what PDFium leaves where it has joined the halves of a word
_pdfium_lock = threading.Lock()


def read(body: bytes) -> Json:
    # PDFium would repair it, and give the first pages as if they were all.
    if b"%PDF-" in body[:1024] and b"%%EOF" not in body.rstrip(b"\0")[-2048:]:
        raise Unreadable("the PDF is cut short")
    try:
        with _pdfium_lock, closing(pypdfium2.PdfDocument(body)) as document:
            pages = [_text(document[number]) for number in range(len(document))]
            title = one_line(document.get_metadata_value("Title"))
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unreadable("the PDF is encrypted" if is_locked else "it is a corrupt PDF, or no PDF at all") from None
    content = paragraphs("\n".join(pages).replace(_SOFT_HYPHEN, "").splitlines())
    return {"content": content, "pages": len(pages)} | ({"title": title} if title else {})


def _text(page: pypdfium2.PdfPage) -> str:
    with closing(page):
        return str(page.get_textpage().get_text_range())
