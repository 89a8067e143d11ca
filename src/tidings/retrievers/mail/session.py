"""Talking to a news or mail server, with what HTTP has: the raw cache, time-outs, stopping, TLS and guarded hosts."""

import hashlib
import ipaddress
import socket
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, ClassVar, NamedTuple, Self
from urllib.parse import urlsplit

import msgspec

from tidings.credentials import REDACTED, is_distinctive
from tidings.errors import CacheMiss, Denied, TooLarge, Unreachable, UsageError
from tidings.fetching import Context, RemoteOptions, about, network
from tidings.fetching.addresses import refuse_link_local
from tidings.model import Exchange, Reply

_CHECK_SECONDS = 0.1
_LONGEST_LINE = 1 << 20


class SessionOptions(RemoteOptions, kw_only=True, frozen=True):
    allow_cleartext: Annotated[bool, about("Sign in even if the server offers no encryption", route=True)] = False

    def __post_init__(self) -> None:
        if self.proxy:
            raise UsageError("option proxy: only web addresses can be read through a proxy")


class Answer(NamedTuple):
    """A line from the server, and the message or list that came with it."""

    line: str
    content: bytes | None = None


class Session(ABC):
    """One connection, opened by the first question that is not replayed. A subclass speaks the protocol."""

    ports: ClassVar[tuple[int, int]]
    """The usual ones, without and with TLS."""

    def __init__(self, server: str, tls: bool, options: SessionOptions, context: Context) -> None:
        try:
            address = urlsplit(f"//{server}")
            self.host, self.port = address.hostname or "", address.port or self.ports[tls]
        except ValueError:
            raise UsageError(f"{server} is not a host, or a host and a port") from None
        self.name, self.options, self.context = server, options, context
        self._starts_with_tls = tls or self.port == self.ports[True]
        self._socket: socket.socket | None = None
        self._received = bytearray()

    # What a protocol writes

    @abstractmethod
    def greet(self) -> None:
        """Read the greeting and sign in. None of this is recorded."""

    @abstractmethod
    def converse(self, commands: Sequence[str]) -> list[Answer]:
        """Send the commands at once, and read all that answers them."""

    @abstractmethod
    def farewell(self) -> str: ...

    # What a retriever calls

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._socket:
            with suppress(OSError), self._socket:
                self._socket.settimeout(_CHECK_SECONDS)
                self._socket.sendall(f"{self.farewell()}\r\n".encode())

    def ask(self, *commands: str) -> list[Answer]:
        fingerprint = hashlib.sha256("\n".join((self.name, *commands)).encode()).hexdigest()[:32]
        if self.context.offline:
            reply = self.context.replay(fingerprint) if self.context.replay else None
            if reply is None:
                raise CacheMiss(f"the raw cache has no reply to {commands[0][:80]} from {self.name}")
            return msgspec.msgpack.decode(reply.body, type=list[Answer])
        with self._explained():
            if self._socket is None:
                self._connect()
                self.greet()
            answers = self._without_secrets(self.converse(commands))
        if self.context.record:
            self.context.record(Exchange(fingerprint, Reply(self.name, 200, {}, msgspec.msgpack.encode(answers))))
        return answers

    # What a protocol calls

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket)

    def encrypt(self) -> None:
        assert self._socket
        self._received.clear()  # anyone on the way could have written what came before the handshake
        self._socket.settimeout(self.options.timeout)
        tls = network.tls_context(self.options.ssl_verify, self.options.ca_file)
        self._socket = tls.wrap_socket(self._socket, server_hostname=self.host)

    def require_privacy(self) -> None:
        """Call this before sending a secret."""
        if not (self.is_encrypted or self.options.allow_cleartext or ipaddress.ip_address(self._peer()).is_loopback):
            raise Denied(
                f"{self.name} offers no encryption, so the password was not sent; "
                "use its address for TLS, or set allow_cleartext"
            )

    def send(self, *lines: str) -> None:
        assert self._socket
        if any(character in line for line in lines for character in "\r\n\0"):
            raise UsageError("a name or password holds a line break")
        self._socket.settimeout(self.options.timeout)
        self._socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def read_line(self) -> str:
        return self.read_through(b"\n", _LONGEST_LINE).decode(errors="replace").rstrip("\r\n")

    def read_through(self, end: bytes, most: int = network.MAX_REPLY_BYTES) -> bytes:
        searched = 0
        while (found := self._received.find(end, searched)) < 0:
            searched = max(len(self._received) - len(end), 0)
            self._receive(most)
        return self.read(found + len(end))

    def comes_next(self, text: bytes) -> bool:
        while len(self._received) < len(text):
            self._receive(len(text))
        return self._received.startswith(text)

    def read(self, size: int) -> bytes:
        while len(self._received) < size:
            self._receive(network.MAX_REPLY_BYTES)
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _connect(self) -> None:
        refuse_link_local(self.host)
        self._socket = socket.create_connection((self.host, self.port), self.options.timeout)
        refuse_link_local(self._peer())  # a name can resolve differently the second time
        if self._starts_with_tls:
            self.encrypt()

    def _peer(self) -> str:
        assert self._socket
        return str(self._socket.getpeername()[0])

    def _receive(self, most: int) -> None:
        assert self._socket
        if len(self._received) > most:
            raise TooLarge(f"{self.name} sent a reply of more than {most >> 20} MB")
        self._socket.settimeout(_CHECK_SECONDS)
        deadline = time.monotonic() + self.options.timeout
        while time.monotonic() < deadline:
            self.context.sleep(0)
            with suppress(TimeoutError):
                if not (more := self._socket.recv(1 << 18)):
                    raise ConnectionError("the server hung up before its reply ended")
                self._received += more
                return
        raise TimeoutError

    def _without_secrets(self, answers: list[Answer]) -> list[Answer]:
        """A list's password reminder may hold the very password."""
        for secret in filter(is_distinctive, (self.options.password or "", self.options.token or "")):
            answers = [
                Answer(line.replace(secret, REDACTED), content and content.replace(secret.encode(), REDACTED.encode()))
                for line, content in answers
            ]
        return answers

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            cause = f"no answer in {self.options.timeout:g} s"
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not trusted ({error.verify_message}); the option ca_file names one to trust"
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
        else:
            return
        raise Unreachable(f"cannot read {self.name}: {cause}")
