"""What a MediaWiki source is told."""

from typing import Annotated

from tidings.fetching import WebOptions, about
from tidings.fetching.options import IGNORED


class MediaWikiOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The wiki's address, such as https://example.org/w")]
    reviews_api: Annotated[bool, IGNORED] = False
