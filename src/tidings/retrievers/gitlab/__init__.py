"""GitLab."""

from tidings.retrievers.gitlab.backend import GitLab

__all__ = ["GitLab"]
