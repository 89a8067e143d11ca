"""The retriever of mail on disk."""

from tidings.retrievers.mbox.backend import MBox

__all__ = ["MBox"]
