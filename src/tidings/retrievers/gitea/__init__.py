"""Gitea and Forgejo."""

from tidings.retrievers.gitea.backend import Gitea

__all__ = ["Gitea"]
