"""The archives of Mailman 2 lists."""

from tidings.retrievers.pipermail.backend import Pipermail

__all__ = ["Pipermail"]
