"""The templates, and what they can call."""

import base64
import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from litestar import Response
from markupsafe import Markup

from tidings.model import Artifact
from tidings.outputs.atom import is_web_link
from tidings.store.encoding import content_id
from tidings.times import format_interval, iso
from tidings.web import wording

STATIC = Path(__file__).with_name("static")

# Pages hold the theme inline, because the sign-in form is shown to those who may fetch nothing else.
_THEME = (STATIC / "theme.css").read_text()
THEME_HASH = "sha256-" + base64.b64encode(hashlib.sha256(_THEME.encode()).digest()).decode()


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def html(text: str, status: int = 200) -> Response[str]:
    return Response(text, status_code=status, media_type="text/html")


def address(view: str, pairs: Iterable[tuple[str, str]] = (), **changes: object) -> str:
    """A view's address with some parameters set anew. An empty one is taken out."""
    kept = [(name, value) for name, value in pairs if name not in changes]
    given = *kept, *((name, str(value)) for name, value in changes.items() if value)
    return f"{view}?{'&'.join(map(_parameter, given))}".rstrip("?")


@lru_cache(1024)  # a chart has a link for each column
def _parameter(pair: tuple[str, str]) -> str:
    return urlencode([pair])


def artifact_key(artifact: Artifact) -> str:
    return f"{content_id(artifact):016x}"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"theme": Markup(_THEME), "address": address}
_templates.tests |= {"web_link": is_web_link, "nameless": wording.is_nameless}
_templates.filters |= {
    "artifact_icon": wording.artifact_icon,
    "artifact_key": artifact_key,
    "counted": wording.counted,
    "excerpt": wording.excerpt,
    "hue": wording.hue,
    "initials": wording.initials,
    "interval": format_interval,
    "iso": iso,
    "kind": wording.kind,
    "number": "{:,}".format,
    "reason": wording.reason,
    "short": wording.short,
    "short_place": wording.short_place,
    "ticket": wording.ticket,
    "words": wording.words,
}
