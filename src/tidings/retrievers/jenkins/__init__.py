"""Jenkins."""

from tidings.retrievers.jenkins.backend import Jenkins

__all__ = ["Jenkins"]
