"""Launchpad's bugs."""

from tidings.retrievers.launchpad.backend import Launchpad

__all__ = ["Launchpad"]
