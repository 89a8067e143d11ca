"""Trac, through the feed of its timeline."""

from tidings.retrievers.trac.backend import Trac

__all__ = ["Trac"]
