"""MediaWiki."""

from tidings.retrievers.mediawiki.backend import MediaWiki

__all__ = ["MediaWiki"]
