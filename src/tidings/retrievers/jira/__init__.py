"""Jira, Cloud and Data Center."""

from tidings.retrievers.jira.backend import Jira

__all__ = ["Jira"]
