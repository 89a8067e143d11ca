"""RSS and Atom feeds."""

from tidings.retrievers.rss.backend import RSS

__all__ = ["RSS"]
