"""Bare copies of remote repositories. Losing one loses nothing: the next poll fetches it again."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from tidings.errors import CacheMiss, NotFound, SourceError, UsageError
from tidings.fetching.addresses import host_name, is_web, refuse_link_local
from tidings.fetching.context import Context
from tidings.fetching.git.local import is_repository, open_local
from tidings.fetching.git.program import git, sealed_environment, users_environment
from tidings.fetching.git.snapshot import Refs, Snapshot
from tidings.fetching.options import RemoteOptions
from tidings.folders import scratch_folder, try_lock

_SHORTEST_FETCH_PATIENCE = 300  # a server may think for minutes before it sends a large history
_LEFTOVERS = ("*.lock", "refs/**/*.lock", "objects/*/tmp_*")
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$TIDINGS_USERNAME" "$TIDINGS_PASSWORD"; }; f"""
# The user's config is there for its credentials. These undo whatever else in it would change a fetch.
_OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "fetch.fsckObjects": "false",
    "fetch.recurseSubmodules": "no",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "http.lowSpeedLimit": "1",
}


class Mirror:
    def __init__(self, url: str, options: RemoteOptions, context: Context, path: Path | None = None) -> None:
        self.url = url
        self.options = options
        self.context = context
        self.path = path or self.default_path(url, context.folder("mirrors"))

    @staticmethod
    def default_path(url: str, base: Path) -> Path:
        readable = re.sub(r"[^\w.-]+", "-", url.rstrip("/").rpartition("/")[2], flags=re.ASCII)[:40]
        return base / f"{readable}-{hashlib.sha256(os.fsencode(url)).hexdigest()[:16]}"

    def remote_refs(self) -> Refs:
        """One request, which is all that a poll of an unchanged repository costs."""
        question = partial(self._remote, "ls-remote", "--symref", "--", self.url, patience=self.options.timeout)
        refs = Refs.parse(question())
        if not refs.tips and is_web(self.url):
            # Git takes a short web page for an empty repository. Only its trace shows whether git answered.
            with scratch_folder() as scratch:
                (trace := scratch / "trace").touch()
                refs = Refs.parse(question(variables={"GIT_TRACE_PACKET": str(trace)}))
                if not refs.tips and not trace.stat().st_size:
                    raise NotFound(f"there is no git repository at {self.url}; it may be a page to sign in")
        return refs

    def update(self, remote: Refs) -> Snapshot:
        """Fetch, making the mirror if need be."""
        with self._locked():
            if not is_repository(self.path):
                self._create(remote)
            elif (self.path / ".git").exists() or self.snapshot().origin_url() != self.url:
                raise UsageError(
                    f"{self.path} is not a mirror of {self.url}, and Tidings writes to no other repository"
                )
            for stale in chain.from_iterable(map(self.path.glob, _LEFTOVERS)):
                stale.unlink(missing_ok=True)  # left by a killed fetch, since we hold the mirror's own lock
            refspecs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            fetch = ("fetch", "--progress", "--prune", "--no-tags", "--update-shallow", "--", self.url, *refspecs)
            self._remote(*fetch, git_dir=self.path, patience=max(self.options.timeout, _SHORTEST_FETCH_PATIENCE))
            if remote.default and remote.default != "HEAD":
                self._local(self.path, "symbolic-ref", "HEAD", remote.default)
            return self.snapshot()

    def snapshot(self) -> Snapshot:
        """The mirror as it is, without going online."""
        if not is_repository(self.path):
            raise CacheMiss(f"{self.url} has not been fetched yet")
        return open_local(self.path, self.context)

    def delete(self) -> None:
        with self._locked():
            for folder in self.path, self._beside("new"):
                shutil.rmtree(folder, ignore_errors=True)
            self._beside("lock").unlink()

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{suffix}")

    def _create(self, remote: Refs) -> None:
        if self.path.exists() and any(self.path.iterdir()):
            raise UsageError(f"{self.path} is neither empty nor a mirror of {self.url}")
        draft = self._beside("new")  # so that a half-made mirror is never seen
        shutil.rmtree(draft, ignore_errors=True)
        self._local(draft, "init", "--quiet", "--bare", "--template=", f"--object-format={remote.object_format}")
        self._local(draft, "config", "remote.origin.url", self.url)
        draft.rename(self.path)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        while True:
            if lock := try_lock(self._beside("lock")):
                with lock:
                    if os.fstat(lock.fileno()).st_nlink:  # or it went with the mirror, just before we locked it
                        yield
                        return
            self.context.sleep(0.05)

    def _local(self, git_dir: Path, *arguments: str) -> None:
        environment = sealed_environment() | {"GIT_DIR": str(git_dir)}
        git(*arguments, about=str(self.path), context=self.context, environment=environment)

    def _remote(
        self, *arguments: str, patience: float, git_dir: Path | None = None, variables: Mapping[str, str] | None = None
    ) -> bytes:
        options = self.options
        refuse_link_local(host_name(self.url))
        settings = [*_OVERRIDES.items(), ("http.lowSpeedTime", f"{patience + 1:.0f}")]
        environment = users_environment() | {
            "GIT_DIR": str(git_dir or os.devnull),
            "GIT_ALLOW_PROTOCOL": "http:https:ssh:git:file",
        }
        if is_web(self.url) and (options.username or options.token):
            username = options.username or "x-access-token"
            secret = options.password or (options.token or "").split(",")[0].strip()  # GitHub sources may have several
            if not f"{username}{secret}".isprintable():
                raise SourceError("the credentials hold a line break or another control character")
            server = urlsplit(self.url)
            scope = f"credential.{server.scheme}://{server.netloc}"
            if secret:  # the empty helper keeps the user's own from answering first, or from saving the secret
                settings += [("credential.helper", ""), (f"{scope}.helper", _CREDENTIAL_HELPER)]
            settings.append((f"{scope}.username", username))
            environment |= {"TIDINGS_USERNAME": username, "TIDINGS_PASSWORD": secret}
        if options.proxy:
            settings.append(("http.proxy", options.proxy))
        if options.ca_file:
            environment["GIT_SSL_CAINFO"] = options.ca_file
        if not options.ssl_verify:
            environment["GIT_SSL_NO_VERIFY"] = "1"
        environment |= variables or {}
        environment |= _as_variables(settings, int(environment.get("GIT_CONFIG_COUNT") or 0))
        return git(*arguments, about=self.url, context=self.context, environment=environment, patience=patience)


def _as_variables(settings: list[tuple[str, str]], already: int) -> dict[str, str]:
    """Config for git by way of the environment, since anyone can read a process's arguments."""
    variables = {"GIT_CONFIG_COUNT": str(already + len(settings))}
    for number, (key, value) in enumerate(settings, already):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
