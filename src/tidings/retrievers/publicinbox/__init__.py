"""public-inbox archives."""

from tidings.retrievers.publicinbox.backend import PublicInbox

__all__ = ["PublicInbox"]
