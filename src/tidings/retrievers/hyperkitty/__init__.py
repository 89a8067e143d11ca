"""The archives of Mailman 3 lists."""

from tidings.retrievers.hyperkitty.backend import HyperKitty

__all__ = ["HyperKitty"]
