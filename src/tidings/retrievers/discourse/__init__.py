"""Discourse forums."""

from tidings.retrievers.discourse.backend import Discourse

__all__ = ["Discourse"]
