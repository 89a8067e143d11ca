"""What the retrievers of mail share: the parser, the events, and the splitting of an mbox."""

from tidings.retrievers.mail.backend import MailBackend
from tidings.retrievers.mail.message import Mail, parse_mail, read_mail
from tidings.retrievers.mail.splitting import Piece, split_mbox

__all__ = ["Mail", "MailBackend", "Piece", "parse_mail", "read_mail", "split_mbox"]
