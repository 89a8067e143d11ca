"""Confluence, Cloud and Data Center."""

from tidings.retrievers.confluence.backend import Confluence

__all__ = ["Confluence"]
