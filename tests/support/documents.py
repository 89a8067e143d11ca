"""A site that publishes documents and revises them, and files to publish."""

import hashlib
import io
import zipfile
from xml.sax.saxutils import escape


def page(*paragraphs, title="Minutes", token=""):
    body = "".join(f"<p>{escape(each)}</p>" for each in paragraphs)
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><script>var token = "{token}"</script>'
    return f"<!doctype html><html><head>{head}</head><body><!-- {token} -->{body}</body></html>".encode()


def pdf(*pages, stamp="", encrypted=False):
    """Each page is a text of one or more lines."""
    kids = " ".join(f"{6 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /Producer ({stamp}) >>",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >>",
    ]
    for text in pages:
        stream = "BT /F1 10 Tf 12 TL 50 780 Td " + " ".join(f"({line}) Tj T*" for line in text.splitlines()) + " ET"
        resources = "/MediaBox [0 0 595 842] /Resources << /Font << /F1 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    file, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{each}\nendobj\n"
    lock = "/Encrypt 5 0 R /ID [<01> <01>]" if encrypted else ""
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R /Info 4 0 R {lock} >>\nstartxref\n{len(file)}\n%%EOF\n"
    return (file + table + trailer).encode("latin-1")


def docx(*paragraphs, padding=0):
    """Each word is a run of its own, as Word often leaves them. `padding` is megabytes of zeros beside the text."""
    runs = (
        "".join(f'<w:r><w:t xml:space="preserve">{escape(word)} </w:t></w:r>' for word in each.split())
        for each in paragraphs
    )
    body = "".join(f"<w:p>{each}</w:p>" for each in runs)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>')
        with archive.open("word/media/padding.bin", "w") as member:
            for _ in range(padding):
                member.write(bytes(1 << 20))
    return file.getvalue()


class Publisher:
    """Serves `files` by their path, with ETags unless told not to. A value that is not bytes is a `Site`'s answer."""

    def __init__(self, site, folder="/"):
        self.site, self.url, self.files, self.validators = site, site.url + folder, {}, True
        self._folder = folder
        site.routes["*"] = self._answer

    def _answer(self, request):
        file = self.files.get(request.path.removeprefix(self._folder), (404, {}, "Not found"))
        if not (isinstance(file, bytes) and self.validators):
            return file
        etag = f'"{hashlib.md5(file).hexdigest()}"'
        return (304, {"ETag": etag}, b"") if request.headers["If-None-Match"] == etag else (200, {"ETag": etag}, file)

    def sit(self, day, term=10):
        self.files[f"PV-{term}-{day}_EN.pdf"] = pdf(f"Minutes of {day}")

    def asked(self):
        """The files asked for since the last call."""
        paths = [request.path for request in self.site.requests if request.path != "/robots.txt"]
        self.site.requests.clear()
        return sorted(path.removeprefix(self._folder) for path in paths)
