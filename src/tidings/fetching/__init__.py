"""What a retriever is built from. The HTTP client is in `tidings.fetching.client`, since not all need it."""

from tidings.fetching.backend import Backend
from tidings.fetching.command import Command
from tidings.fetching.context import Context
from tidings.fetching.options import IGNORED, Options, RemoteOptions, WebOptions, about

__all__ = ["IGNORED", "Backend", "Command", "Context", "Options", "RemoteOptions", "WebOptions", "about"]
