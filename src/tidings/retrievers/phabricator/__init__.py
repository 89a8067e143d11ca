"""Phabricator and its successor, Phorge."""

from tidings.retrievers.phabricator.backend import Phabricator

__all__ = ["Phabricator"]
