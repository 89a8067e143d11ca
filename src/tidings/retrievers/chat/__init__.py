"""What the retrievers for chat share."""

from tidings.retrievers.chat.client import ChatClient, ChatOptions
from tidings.retrievers.chat.history import Channel, Cursor, Listing, Page, behind
from tidings.retrievers.chat.messages import Chat, Said, mentioned_in, source_name

__all__ = [
    "Channel",
    "Chat",
    "ChatClient",
    "ChatOptions",
    "Cursor",
    "Listing",
    "Page",
    "Said",
    "behind",
    "mentioned_in",
    "source_name",
]
