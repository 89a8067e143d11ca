"""Redmine."""

from tidings.retrievers.redmine.backend import Redmine

__all__ = ["Redmine"]
