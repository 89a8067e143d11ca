"""Gerrit, over REST."""

from tidings.retrievers.gerrit.backend import Gerrit

__all__ = ["Gerrit"]
