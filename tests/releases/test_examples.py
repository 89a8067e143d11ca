"""Every Python block in a release's README and docs, plug-ins included, works unchanged on the present code.

Only the example addresses are replaced, by loopback servers. Each page with a Python block has a test of its name.
"""

import hmac
import json
import re
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.command import Tidings, eventually
from tests.support.documents import Publisher, pdf
from tests.support.guides import (
    OMAR,
    create_shop_repository,
    prepare_research_guide,
    prepare_retrievers_guide,
    prepare_workers_guide,
    serve_repository,
)
from tests.support.manual import Block, Reader, blocks_of
from tests.support.servers import program


def select_python_blocks(blocks):
    return [block for block in blocks if block.language.lower().startswith("py")]


def run_shell(reader, script):
    return reader.run_blocks(Block("sh", None, script))


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def reader(tmp_path):
    (tmp_path / "home").mkdir()
    return Reader(tmp_path / "home")


@pytest.fixture
def tidings(reader):
    """The command on the reader's default data directory."""
    return Tidings(reader.home / reader.environment["TIDINGS_DATA"])


@pytest.fixture
def open_page(release, reader):
    """A context manager that yields the blocks of a released page, and fails if a Python block was not exercised."""
    docs_directory = release.require_source_directory() / "docs"

    @contextmanager
    def yield_blocks(relative_path):
        blocks = blocks_of(docs_directory / relative_path)
        yield blocks
        assert [block.text for block in select_python_blocks(blocks) if block.text not in reader.outputs] == []

    return yield_blocks


def test_every_page_with_a_python_block_has_a_test(release):
    source_directory = release.require_source_directory()
    pages = [*source_directory.glob("*.md"), *source_directory.glob("docs/**/*.md")]
    names = [page.stem.lower().replace("-", "_") for page in pages if select_python_blocks(blocks_of(page))]
    assert len(set(names)) == len(names) > 0
    assert [name for name in names if f"test_{name}" not in globals()] == []


def test_retrievers(open_page, reader, tidings, site, tmp_path):
    prepare_retrievers_guide(reader, site, tmp_path)
    with open_page("retrievers.md") as blocks:
        conformance_output = reader.run_blocks(*blocks)
    summary = re.search(r"(?m)^(\d+) passed(?:, \d+ warnings?)? in ", conformance_output)
    assert summary, conformance_output
    assert int(summary[1]) >= 7
    actual = [(event["type"], event["title"]) for event in tidings.events()]
    assert actual == [("POST", f"Post {number}") for number in range(1, 151)]


def test_workers(open_page, reader, tidings, site):
    prepare_workers_guide(reader, site)
    with open_page("workers.md") as blocks:
        reader.run_blocks(*blocks)
    assert [(event["project"], event["title"]) for event in tidings.events()] == [("planet", "Hello")]


def test_research(open_page, reader, site, tmp_path):
    program("jq")
    prepare_research_guide(reader, site, tmp_path)
    with open_page("research.md") as blocks:
        reader.run_blocks(*blocks)
    outputs = [reader.outputs[block.text] for block in select_python_blocks(blocks)]
    assert outputs == ["ines 7\nomar 3\n", "[('cart.py', 7)]\n"]


def test_documents(open_page, reader, tidings, site):
    reader.addresses["https://council.example.org"] = site.url
    files = Publisher(site).files
    files["bylaws/2025/002.pdf"] = pdf("No parking")
    with open_page("documents.md") as blocks:
        rule, crawl, revisit, template, activate = [block for block in blocks if block.language != "console"]
        files["minutes/2025-03-04.html"] = b"<nav>Motion 99</nav><main>Motion 12 was carried.</main>"
        reader.run_blocks(replace(rule, file="council.py"), crawl)
        files["minutes/2025-03-04.html"] = b"<nav>Motion 98</nav><main>Motion 13 was lost.</main>"
        assert "-Motion 12 was carried.\n+Motion 13 was lost.\n" in reader.run_blocks(revisit)
        assert "002.pdf" in reader.run_blocks(replace(template, file=str(tidings.data / "tidings.toml")), activate)
    versions = [item["data"] for item in tidings.lines("items", "--all-versions")]
    assert [data["motions"] for data in versions if data["rulename"] == "council_minutes"] == [["12"], ["13"]]
    assert (reader.home / "minutes/2025-03-04/council_minutes.html").read_bytes() == files["minutes/2025-03-04.html"]


def test_code(open_page, reader, tidings, repo):
    repo.commit("Add", {"a.py": "def f(x):  # TODO\n    return 1 if x else 2  # TODO\n", "notes.txt": "TODO\n"})
    last_commit = repo.commit("Add more", {"b.py": "def g():\n    pass  # TODO\n"})
    reader.environment["PYTHONPATH"] = str(reader.home)
    # This is the metadata that installing a package with that entry point writes.
    metadata_directory = reader.home / "todos-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: todos\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[tidings.retrievers]\ncotodo = todos:CoTodo\n")

    with open_page("sources/code.md") as blocks:
        tree_script, analyzer = select_python_blocks(blocks)
        reader.run_blocks(replace(tree_script, file="tree.py"), replace(analyzer, file="todos.py"))
    tidings("add", repo, "--type", "cocom", "--name", "tree", "--set", "category=code_complexity_lizard_repository")
    run_shell(reader, f"tidings add '{repo}' --type cotodo --name todos\ntidings sync")

    tree_output = run_shell(reader, f"tidings items --source tree | python tree.py {last_commit}")
    assert {"a.py 2", "b.py 1"} <= set(tree_output.splitlines())
    fetch_code = f"import json, todos\nfor item in todos.CoTodo({str(repo)!r}).fetch(): print(json.dumps(item))"
    fetched_items = parse_json_lines(reader.run_blocks(Block("python", None, fetch_code)))
    for items in fetched_items, tidings.lines("items", "--source", "todos"):
        results = [result for item in items for result in item["data"]["analysis"]]
        assert {result["file_path"]: result["todos"] for result in results} == {"a.py": 2, "b.py": 1}


def test_exports(open_page, reader, tidings, repo):
    repo.commit("Old commit")
    repo.clock = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)
    repo.commit("Recent commit", author=OMAR)
    tidings("add", repo)
    tidings("sync")
    tidings("people", "set", "ines", "--team", "core")
    with open_page("exports.md") as blocks:
        output = reader.run_blocks(*select_python_blocks(blocks))
    assert output == f"{repo.clock:%Y-%m-%dT%H:%M:%SZ} omar Recent commit\nines ['ines@example.org']\n"


def test_grimoirelab(open_page, reader, site, tmp_path):
    reader.addresses["https://example.org/shop.git"] = serve_repository(
        create_shop_repository(tmp_path / "remote"), site
    )
    with open_page("grimoirelab.md") as blocks:
        output = reader.run_blocks(*select_python_blocks(blocks))
    authors = re.findall(r"(?m)^[0-9a-f]{40} (.+)$", output)
    assert authors == ["Ines Vale <ines@example.org>", "Ines Vale <ines@example.org>", OMAR]


def test_writers(open_page, reader, tidings, site, repo):
    repo.commit("Add the cart")
    secret = b"webhook-secret-for-tests"
    site.routes["/hook"] = ""
    tidings("add", repo)
    with tidings.up("--webhook", f"{site.url}/hook", env={"TIDINGS_WEBHOOK_SECRET": secret.decode()}):
        request = eventually(lambda: next((entry for entry in site.requests if b"Add the cart" in entry.body), None))

    # The block is a fragment of a request handler, so it runs here with the variables that it assumes.
    variables = {"hmac": hmac, "secret": secret, "headers": request.headers}
    with open_page("writers.md") as blocks:
        (block,) = select_python_blocks(blocks)
        exec(block.text, variables | {"body": request.body})
        with pytest.raises(AssertionError):
            exec(block.text, variables | {"body": request.body + b" "})
        reader.outputs[block.text] = ""
