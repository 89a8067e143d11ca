"""Sending one HTTP request: connections, proxies, certificates, limits, and where never to connect."""

import io
import math
import socket
import ssl
import time
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions as failures
from urllib3.connection import HTTPConnection, HTTPSConnection

from tidings.errors import SourceError, TooLarge
from tidings.fetching.addresses import refuse_link_local
from tidings.fetching.context import Context
from tidings.fetching.options import RemoteOptions
from tidings.model import Reply

MAX_REPLY_BYTES = 256 << 20
MAX_REPLY_SECONDS = 900

urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # only where the user turned the check off


class _GuardedConnection(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        refuse_link_local(self.host)
        connection = super()._new_conn()
        refuse_link_local(connection.getpeername()[0])  # a name can resolve differently the second time
        return connection


class _GuardedSecureConnection(_GuardedConnection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _GuardedConnection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _GuardedSecureConnection


class NoReply(Exception):
    """An attempt failed in the network. It is worth at most this many `retries`."""

    def __init__(self, cause: str, retries: float) -> None:
        super().__init__(cause)
        self.retries = retries


def headers_of(agent: str) -> dict[str, str]:
    """What every request says of who sends it, and of what they can unpack."""
    return urllib3.make_headers(accept_encoding=True, user_agent=f"{agent} urllib3/{urllib3.__version__}")  # type: ignore[attr-defined]


def send(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, options: RemoteOptions, context: Context
) -> Reply:
    """One attempt, with no redirect followed."""
    try:
        return _exchange(method, url, headers, body, options, context)
    except failures.HTTPError as failure:
        if isinstance(failure, failures.TimeoutError) and not isinstance(failure, failures.NewConnectionError):
            raise NoReply(f"no answer in {options.timeout:g} s", retries=1) from None
        is_lasting = isinstance(failure, failures.SSLError | failures.LocationValueError)
        raise NoReply(_cause(failure), retries=0 if is_lasting else math.inf) from None


def _exchange(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None, options: RemoteOptions, context: Context
) -> Reply:
    address = urllib3.util.parse_url(url)
    proxy = options.proxy or _proxy_from_environment(address.scheme or "", address.netloc or "")
    if proxy:
        refuse_link_local(address.host or "")
    pools = _pools(proxy, address.scheme == "https", options.ssl_verify, options.ca_file)
    response = pools.urlopen(
        method,
        url,
        headers=headers,
        body=body,
        timeout=options.timeout,
        retries=False,
        redirect=False,
        preload_content=False,
    )
    try:
        content = _read(response, address.netloc or "", context)
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    return Reply(url, response.status, {name.lower(): value for name, value in response.headers.itermerged()}, content)


def _read(response: urllib3.BaseHTTPResponse, host: str, context: Context) -> bytes:
    content = io.BytesIO()  # joining a list of parts would take twice the memory
    deadline = time.monotonic() + MAX_REPLY_SECONDS
    while part := response.read1(1 << 18, decode_content=True):
        content.write(part)
        if content.tell() + (response.length_remaining or 0) > MAX_REPLY_BYTES:
            raise TooLarge(f"{host} sent a reply of more than {MAX_REPLY_BYTES >> 20} MB")
        if time.monotonic() > deadline:
            raise TooLarge(f"{host} sent a reply that did not end in {MAX_REPLY_SECONDS // 60} minutes")
        context.sleep(0)
    return content.getvalue()


def _cause(failure: BaseException) -> str:
    """The innermost reason, without the layers that urllib3 wraps around it."""
    if isinstance(failure, failures.ProxyError):
        return f"the proxy failed: {_cause(failure.original_error)}"
    if isinstance(failure, failures.IncompleteRead | failures.InvalidChunkLength):
        return "the reply was cut short"
    inner = failure.__cause__ or next((each for each in failure.args if isinstance(each, BaseException)), None)
    if inner:
        return _cause(inner)
    if reason := getattr(failure, "verify_message", None):
        return f"its certificate is not trusted ({reason}); the option ca_file names one to trust"
    return str(getattr(failure, "strerror", None) or failure)


def _proxy_from_environment(scheme: str, host: str) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy if proxy and not proxy_bypass(host) else None


@cache
def _pools(proxy: str | None, secure: bool, verify: bool, ca_file: str | None) -> urllib3.PoolManager:
    tls = tls_context(verify, ca_file) if secure else None
    pools: urllib3.PoolManager
    settings: dict[str, Any] = {
        "num_pools": 100,
        "maxsize": 8,
        "ssl_context": tls,
        "cert_reqs": tls and tls.verify_mode,
    }
    if proxy:
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        if address.scheme not in ("http", "https"):
            raise SourceError(f"only HTTP proxies are supported, not {address.scheme}")
        sign_in = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
        pools = urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=sign_in, **settings)
    else:
        pools = urllib3.PoolManager(**settings)
    pools.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return pools


def tls_context(verify: bool, ca_file: str | None) -> ssl.SSLContext:
    tls = ssl.create_default_context()
    if not verify:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif ca_file:
        try:
            tls.load_verify_locations(ca_file)
        except OSError as error:
            raise SourceError(f"cannot read certificates from {ca_file}: {error.strerror}") from None
    return tls
