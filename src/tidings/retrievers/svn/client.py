"""The svn.client, as a client: its credentials, its errors as one line, and its answers in the raw cache."""

import hashlib
import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, ParseError, fromstring

from tidings.errors import CacheMiss, Denied, NotFound, SourceError, Unreachable, UsageError
from tidings.fetching import Context, RemoteOptions, WebOptions, programs
from tidings.fetching.addresses import host_and_path, host_name, is_web, refuse_link_local
from tidings.fetching.client import Client
from tidings.model import Exchange, Json, Reply

_SHORTEST_LOG_PATIENCE = 300
_COMPLAINT = re.compile(r"^svn: (?:warning: )?[EW](\d{6}): (.*)", re.MULTILINE)
_DENIED = {"170001", "175013", "215004", "220000", "220001"}
_NOT_FOUND = {"160013", "170000", "180001", "210005", "155007"}
_CERTIFICATE_FAULTS = "unknown-ca,cn-mismatch,expired,not-yet-valid,other"


class Info(NamedTuple):
    url: str
    root: str
    uuid: str
    revision: int
    """The repository's latest, in which the address is sure to exist."""
    last_change: int


class Svn:
    def __init__(self, options: RemoteOptions, context: Context) -> None:
        self.options = options
        self.context = context

    def info(self, target: str) -> Info:
        """About an address as it is now, or about a working copy, which asks no server."""
        if is_web(target) and self._password and not self.context.offline:
            _Redirects(target, self.options, self.context).refuse_other_hosts()
        entry = self._ask(target, "", "info", patience=self.options.timeout)[0]
        commit = entry.find("commit")
        url, root, uuid = (entry.findtext(name, "") for name in ("url", "repository/root", "repository/uuid"))
        return Info(
            url, root, uuid, int(entry.attrib["revision"]), 0 if commit is None else int(commit.attrib["revision"])
        )

    def log(self, of: Info, first: int, limit: int) -> list[Json]:
        question = ("log", "-v", f"-r{first}:{of.last_change}", f"-l{limit}")
        patience = max(self.options.timeout, _SHORTEST_LOG_PATIENCE)
        return list(map(_revision, self._ask(of.url, str(of.revision), *question, patience=patience)))

    @property
    def _password(self) -> str | None:
        return self.options.password or self.options.token

    def _ask(self, target: str, revision: str, *question: str, patience: float) -> Element:
        fingerprint = hashlib.sha256(repr((target, question)).encode()).hexdigest()[:32]
        if self.context.replay:
            if not (reply := self.context.replay(fingerprint)):
                raise CacheMiss(f"the raw cache has no answer to svn {question[0]} {target}")
        else:
            reply = Reply(target, 200, {}, self._run(target, revision, question, patience))
            if self.context.record:
                self.context.record(Exchange(fingerprint, reply))
        # Old messages hold bytes that are not UTF-8, and svn lets through two characters that XML forbids.
        text = re.sub("[\ufffe\uffff]", "\ufffd", reply.body.decode(errors="backslashreplace"))
        try:
            return fromstring(text)
        except ParseError as error:
            raise SourceError(f"svn's account of {target} cannot be read: {error}") from None

    def _run(self, target: str, revision: str, question: tuple[str, ...], patience: float) -> bytes:
        if host := host_name(target):
            refuse_link_local(host)
        if not (self._password or "").isprintable():
            raise SourceError("the password holds a line break or another control character")
        # The last @ ends the address, so one within it stays part of it.
        command = ["svn", *question, "--xml", *self._flags(), "--", f"{target}@{revision}"]
        environment, password = os.environ | {"LC_ALL": "C.UTF-8"}, f"{self._password or ''}\n".encode()
        try:
            status, output, errors = programs.run(
                command, self.context, environment=environment, given=password, patience=patience
            )
        except Unreachable as error:
            raise Unreachable(f"cannot read {target}: {error}") from None
        if status == 0:
            return output
        complaints = dict(_COMPLAINT.findall(errors))
        if _DENIED & complaints.keys():
            raise Denied(f"{target} refused to let svn in; check the username and the password")
        if _NOT_FOUND & complaints.keys():
            raise NotFound(f"there is no Subversion repository or folder at {target}")
        raise SourceError(f"cannot read {target}: {[f'svn ended with status {status}', *complaints.values()][-1]}")

    def _flags(self) -> list[str]:
        options, settings = self.options, {}
        flags = ["--non-interactive", "--no-auth-cache"]
        if options.username:
            flags.append(f"--username={options.username}")
        if self._password:
            flags.append("--password-from-stdin")
        if not options.ssl_verify:
            flags.append(f"--trust-server-cert-failures={_CERTIFICATE_FAULTS}")
        if options.ca_file:
            settings["ssl-authority-files"] = options.ca_file
        if options.proxy:
            proxy = urlsplit(options.proxy)
            if proxy.password or not proxy.hostname:
                raise UsageError("write svn's proxy as http://host:port; its password goes in ~/.subversion/servers")
            settings |= {"http-proxy-host": proxy.hostname, "http-proxy-port": str(proxy.port or 80)}
        return flags + [f"--config-option=servers:global:{name}={value}" for name, value in settings.items()]


class _Redirects(Client):
    """svn follows a redirect to any host and offers it the password, so this goes first, with none."""

    def __init__(self, url: str, options: RemoteOptions, context: Context) -> None:
        names = ("ssl_verify", "ca_file", "proxy", "timeout")
        super().__init__(url, WebOptions(**{name: getattr(options, name) for name in names}), context)

    def admit(self, url: str) -> None:
        if host_and_path(url)[0] != host_and_path(self.base_url)[0]:
            raise SourceError(f"{self.base_url} has moved to {url}; add that address if it may have the password")

    def refuse_other_hosts(self) -> None:
        self.unrecorded("HEAD", self.base_url, {})

    def check(self, reply: Reply) -> None:
        """Whatever else is wrong, svn will say."""


def _revision(entry: Element) -> Json:
    paths = [
        {"path": path.text or "", **{name.replace("-", "_"): value for name, value in path.attrib.items()}}
        for path in entry.iterfind("paths/path")
    ]
    return {
        "revision": int(entry.attrib["revision"]),
        "author": entry.findtext("author"),
        "date": entry.findtext("date"),
        "message": entry.findtext("msg", ""),
        "paths": sorted(paths, key=lambda path: path["path"]),
    }
