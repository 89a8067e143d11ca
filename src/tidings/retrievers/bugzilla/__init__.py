"""Bugzilla, 5 and later."""

from tidings.retrievers.bugzilla.backend import Bugzilla, BugzillaREST

__all__ = ["Bugzilla", "BugzillaREST"]
