"""Stand-ins for the chat services, each with one channel. They page, limit and fail as their documents say."""

from tests.support.chat.hosted import Discord, Slack, Telegram
from tests.support.chat.room import DAY, Room
from tests.support.chat.self_hosted import Matrix, Mattermost, RocketChat, Zulip

__all__ = ["DAY", "Discord", "Matrix", "Mattermost", "RocketChat", "Room", "Slack", "Telegram", "Zulip"]
