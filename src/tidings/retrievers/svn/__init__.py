"""Subversion."""

from tidings.retrievers.svn.backend import Subversion

__all__ = ["Subversion"]
