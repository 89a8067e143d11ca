"""The files and servers that the guides assume, for both the present docs and those of each release."""

import os

from tests.support.feeds import entry, rss
from tests.support.paged import Service
from tests.support.repository import Repository
from tests.support.servers import ROOT

OMAR = "Omar Reyes <omar@example.org>"


def create_shop_repository(path):
    repository = Repository(path)
    repository.commit("Add the cart", {"cart.py": "TIMEOUT = 5\n"})
    repository.commit("Raise the timeout", {"cart.py": "TIMEOUT = 30\n"})
    repository.commit("Add prices", {"prices.py": "VAT = 0.2\n"}, OMAR)
    return repository


def serve_repository(repository, site):
    """Its address, over git's plain HTTP protocol."""
    repository.git("update-server-info")
    for file in (repository.path / ".git").rglob("*"):
        if file.is_file():
            site.routes[f"/shop.git/{file.relative_to(repository.path / '.git')}"] = file.read_bytes()
    return f"{site.url}/shop.git"


def serve_blog(reader, site):
    reader.addresses["https://blog.example.org"] = site.url
    site.routes["/"] = '<html><link rel="alternate" type="application/rss+xml" href="/feed.xml"></html>'
    site.routes["/feed.xml"] = rss(entry("Hello"))


def prepare_research_guide(reader, site, tmp_path):
    create_shop_repository(reader.home / "clones" / "shop")
    create_shop_repository(reader.home / "clones" / "till").commit(
        "Tidy up", {"cart.py": "\n"}, "I. Vale <iv@home.example>"
    )
    (reader.home / "addresses.txt").write_text(
        serve_repository(create_shop_repository(tmp_path / "remote"), site) + "\n"
    )


def prepare_workers_guide(reader, site):
    serve_blog(reader, site)
    site.routes["/blogs.txt"] = f"{site.url}/feed.xml\n"
    reader.addresses["https://example.org"] = site.url


def prepare_retrievers_guide(reader, site, tmp_path):
    serve_blog(reader, site)
    Service(site).grow(150)
    reader.addresses["https://posts.example.org"] = site.url
    installed = str(tmp_path / "installed")
    reader.environment |= {"PIP_TARGET": installed, "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}  # 0 means none
    reader.environment["PYTHONPATH"] = os.pathsep.join([installed, str(ROOT / "src"), str(ROOT)])
    reader.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    (reader.home / "conftest.py").write_text(
        "import pytest\nfrom tests.support.paged import Service\nfrom tests.support.site import Site\n"
        "service = pytest.fixture(lambda: Service(Site()), name='service')\n"
    )
