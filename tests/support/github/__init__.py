"""A stand-in for GitHub Enterprise on loopback, which pages, limits and fails as GitHub documents."""

from tests.support.github.server import TOKEN, Hub

__all__ = ["TOKEN", "Hub"]
