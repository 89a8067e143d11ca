"""Where a repository's commits can be seen on the web, going by its address."""

import re

from tidings.fetching.addresses import host_and_path, is_web

_COMMIT_PAGES = (
    (r"(?:.*[.-])?gitlab(?:[.-].*)?|salsa\.debian\.org|invent\.kde\.org|framagit\.org", "/-/commit/{commit}"),
    (r"(?:.*[.-])?(?:github|gitea|forgejo)(?:[.-].*)?|codeberg\.org|gitee\.com|git\.sr\.ht", "/commit/{commit}"),
    (r"bitbucket\.org", "/commits/{commit}"),
    (r".*\.googlesource\.com", "/+/{commit}"),
    (r"git\.kernel\.org", ".git/commit/?id={commit}"),
)


def home(url: str) -> str:
    """The repository's address less its scheme, user and `.git`, so that all its clones share it."""
    host, path = host_and_path(url)
    if not host:
        return url
    if not is_web(url):
        host = host.partition(":")[0].removeprefix("ssh.").removeprefix("altssh.")
    return f"{host}/{path.strip('/').removesuffix('.git')}"


def commit_page(url: str) -> str | None:
    """The address of a commit's page, with `{commit}` in place of its id, if the host is a forge that we know."""
    host = host_and_path(url)[0] and re.split("[:/]", home(url))[0]
    suffix = next((suffix for hosts, suffix in _COMMIT_PAGES if re.fullmatch(hosts, host)), None)
    return suffix and f"{'http' if url.startswith('http:') else 'https'}://{home(url)}{suffix}"
