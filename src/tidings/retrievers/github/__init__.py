"""GitHub and GitHub Enterprise."""

from tidings.retrievers.github.backend import GitHub
from tidings.retrievers.github.timeline import GitHubQL

__all__ = ["GitHub", "GitHubQL"]
