"""Analyses of commits: what they give, what they store, and what they survive."""

import os
import random
import time

import pytest

from tests.support.analyzers import CoTest, Obedient
from tests.support.cluster import running_redis
from tests.support.repository import Repository
from tidings.errors import SourceError, TidingsError, UsageError
from tidings.fetching import registry
from tidings.retrievers.code import CoCom, CoDep, CoLang, CoLic, CoQua, CoVuln, trees, whole_tree
from tidings.retrievers.code.results import MAX_FILE_BYTES
from tidings.retrievers.git import Git
from tidings.testing import Conformance, Subject

TREE = "code_complexity_lizard_repository"
RUN_IN_PYTHON = [
    (CoQua, "code_quality_pylint"),
    (CoQua, "code_quality_flake8"),
    (CoVuln, "code_vulnerabilities"),
    (CoDep, "code_dependencies_imports"),
]
BUILT_IN = [(backend, category) for backend in (CoCom, CoLang, CoLic) for category in backend.categories[:2]]
BUILT_IN = [*BUILT_IN[:-1], *RUN_IN_PYTHON, (CoDep, "code_dependencies_manifests")]


def branching(count):
    return "def f(x):\n" + "    if x: x -= 1\n" * count + "    return x\n"


def analyses(backend, repo, **options):
    return [item.data["analysis"] for item in backend(repo, **options).fetch()]


def by_path(entries):
    return {entry["file_path"]: entry for entry in entries}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """The processes import nothing from the current folder, and they need tests.support."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry._BUILT_IN, "cotest", "tests.support.analyzers:CoTest")


class TestCoCom(Conformance):
    @pytest.fixture
    def subject(self, repo):
        return Subject("cocom", str(repo), repo.grow, large=180)

    def test_events_depend_on_the_item_alone(self, subject, stores):
        subject.grow(5)
        store = stores()
        assert (store.sync().stored, store.events()) == (5, [])


def test_changed_files_have_graals_fields(repo):
    repo.commit("Add", {"a.py": f'"""Doc."""\n\n# note\n{branching(2)}', "old.txt": "a\n\nb\n", ".hidden": "x"})
    repo.commit("Move", {"old.txt": None, "new.txt": "a\n\nb\n", "lib.rs": "fn f() { if x {} }\n"})
    first, second = CoCom(repo, category="code_complexity", details=True).fetch()
    function = {"name": "f", "ccn": 3, "tokens": 19, "loc": 4, "lines": 4, "args": 1, "start": 4, "end": 7}
    assert by_path(first.data["analysis"])["a.py"] == {
        "file_path": "a.py",
        "ext": "py",
        "loc": 4,
        "blanks": 1,
        "comments": 2,
        "ccn": 3,
        "tokens": 21,
        "num_funs": 1,
        "avg_ccn": 3,
        "avg_loc": 4,
        "avg_tokens": 19,
        "funs": [function],
    }
    moved = by_path(second.data["analysis"])
    assert moved["new.txt"] == {"file_path": "new.txt", "ext": "txt", "loc": 2, "blanks": 1, "comments": 0}
    assert (moved["old.txt"]["loc"], moved["old.txt"]["funs"], moved["lib.rs"]["ccn"]) == (None, [], 2)
    assert second.data["files"] == ["a.py", "lib.rs", "new.txt"]
    assert (first.category, first.data["analyzer"]) == ("code_complexity_lizard_file", "lizard_file")
    assert first["uuid"] == next(Git(repo).fetch())["uuid"]
    assert first.keys() & {"graal_version", "perceval_version", "offset"} == {"graal_version"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"in_paths": "a.py"}, [["src/a.py"]]),
        ({"in_paths": "./src/"}, [["src/a.py"], ["src/vendor/b.js"]]),
        ({"out_paths": "vendor, *.c"}, [["src/a.py"], []]),
        ({"entrypoint": "src/"}, [["src/a.py"], ["src/vendor/b.js"]]),
        ({"branches": "old"}, [["src/a.py", "src2/c.c"]]),
        ({"from_date": "2024-01-01T11:30"}, [["src/vendor/b.js"]]),
    ],
    ids=str,
)
def test_options_choose_paths_and_commits(repo, options, expected):
    repo.commit("One", {"src/a.py": "x = 1\n", "src2/c.c": "int x;\n"})
    repo.git("branch", "old")
    repo.commit("Two", {"src/vendor/b.js": "x\n"})
    assert [list(by_path(each)) for each in analyses(CoCom, repo, **options)] == expected


def test_a_category_without_its_tool_names_the_nearest(monkeypatch, repo):
    with pytest.raises(
        UsageError, match="needs scc, which is not supported; the nearest is code_complexity_lizard_file"
    ):
        CoCom("x", category="code_complexity_scc_file")
    for backend in CoCom, CoDep, CoLang, CoLic, CoQua:
        assert all(nearest.partition(",")[0] in backend.categories for nearest in backend.nearest.values())
    repo.commit("One")
    with pytest.raises(TidingsError, match="/nowhere/cloc is not installed"):
        analyses(CoLang, repo, category="code_language_cloc", exec_path="/nowhere/cloc")
    monkeypatch.setattr(Obedient, "tools", ("absent-tool",))
    with pytest.raises(TidingsError, match="needs the extra 'code'"):
        analyses(CoTest, repo)


def test_the_command_takes_graals_flags(tidings, repo, tmp_path):
    repo.commit("One", {"a.py": branching(1)})
    call = "fetch", "cocom", f"file://{repo}", "--git-path", tmp_path / "m", "--worktree-path", tmp_path / "w"
    assert [item["data"]["analysis"][0]["ccn"] for item in tidings.lines(*call, "--json-line")] == [2]
    repo.commit("Two", {"a.py": branching(2)})
    latest = tidings.lines(*call, "--json-line", "--latest-items")
    assert [item["data"]["analysis"][0]["ccn"] for item in latest] == [3]
    assert not (tmp_path / "w").exists()


def test_each_blob_is_analyzed_once_across_restarts(repo, store, monkeypatch):
    repo.commit("One", {"a.py": "1", "copy.py": "1"})
    repo.commit("Two", {"a.py": "2"})
    first, second = fetched = analyses(CoTest, repo)
    assert first[0]["run"] == first[1]["run"] != second[0]["run"]
    assert analyses(CoTest, repo) == fetched

    store.add(repo, "cotest")
    store.sync()
    repo.commit("Back", {"a.py": "1", "new.py": "3"})
    store.sync()
    runs = [[entry["run"] for entry in item["data"]["analysis"]] for item in store.items()]
    assert runs[2][0] == runs[0][0] != runs[2][1]

    monkeypatch.setattr(Obedient, "version", "2")
    assert analyses(CoTest, repo)[0] != first
    assert store.sync(full=True).stored == 3


def test_an_analyzer_that_fails_costs_one_file(repo):
    repo.commit("One", {f"{word}.txt": word for word in ("fine", "crash", "raise", "hoard", "well")})
    results = by_path(analyses(CoTest, repo)[0])
    assert {
        path: result.get("error", "").removeprefix("the analyser failed: ") for path, result in results.items()
    } == {
        "crash.txt": "it crashed: Aborted",
        "raise.txt": "KeyError: 'odd'",
        "hoard.txt": "it needs more than 300 MB of memory",
        "fine.txt": "",
        "well.txt": "",
    }


def test_a_file_that_took_too_long_is_tried_again_with_a_higher_limit(repo, monkeypatch):
    monkeypatch.setattr(os, "getloadavg", lambda: (0, 0, 0))
    repo.commit("One", {"a.txt": "slow"})
    for _ in range(2):
        assert analyses(CoTest, repo, time_limit=0.5)[0][0]["error"] == "the analyser failed: it takes more than 0.5 s"
    assert "run" in analyses(CoTest, repo)[0][0]


@pytest.fixture
def killer(repo, tmp_path):
    """While this file is there, whoever analyses a.txt is killed."""
    (path := tmp_path / "killer").touch()
    repo.commit("One", {"a.txt": f"killed while {path}"})
    return path


def test_a_mishap_is_tried_again_by_the_next_run(repo, killer):
    assert analyses(CoTest, repo)[0][0]["error"] == "the analyser failed: it was ended by SIGKILL"
    killer.unlink()
    assert "run" in analyses(CoTest, repo)[0][0]


def test_a_mishap_that_repeats_is_believed_for_a_day(repo, killer, monkeypatch):
    assert analyses(CoTest, repo) == analyses(CoTest, repo)
    killer.unlink()
    assert "error" in analyses(CoTest, repo)[0][0]
    tomorrow = time.time() + 90_000
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert "run" in analyses(CoTest, repo)[0][0]


def test_the_store_recovers_from_a_mishap(repo, any_store, killer):
    any_store.add(repo, "cotest", category="code_test_tree")
    any_store.sync()
    killer.unlink()
    first, second = repo.git("rev-parse", "HEAD").strip(), repo.commit("Two", {"b.txt": "1"})
    any_store.sync()
    assert ["run" in result for result in whole_tree(any_store.items(), second)] == [True, True]
    assert "error" in whole_tree(any_store.items(), first)[0]
    any_store.sync(full=True)
    assert "run" in whole_tree(any_store.items(), first)[0]


def test_trouble_with_the_machine_fails_the_poll_and_marks_no_file(repo):
    repo.commit("One", {"a.txt": "full disk"})
    with pytest.raises(SourceError, match="No space left on device"):
        analyses(CoTest, repo)


ODD_NAMES = ["-rf.py", "new\nline.py", "sp ace;$(x).py", "é.py", f"{'n' * 240}.py", "trailing."]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Files that cannot be analysed, and settings and modules that leave a trace if any tool loads them."""
    folder = tmp_path_factory.mktemp("awkward")
    repo, trace = Repository(folder / "project"), f"open({str(folder / 'trace')!r}, 'w')"
    (repo.path / "link.py").symlink_to(folder / "outside.py")
    (folder / "outside.py").write_text(branching(5))
    (repo.path / "module.py").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module.py")
    files = {
        "binary.py": b"\0\1\2",
        "huge.py": "#\n" * (MAX_FILE_BYTES // 2 + 1),
        "minified.py": "a=1;" * 5000,
        "latin.py": f"# coding: latin-1\n# caf\xe9\n{branching(1)}".encode("latin-1"),
        "broken.py": "def f(:\n",
        "good.py": f"import isort, plugin\n{branching(1)}",
        os.fsdecode(b"caf\xe9.py"): branching(1),
        ".pylintrc": f"[MAIN]\ninit-hook={trace}\nload-plugins=plugin\n",
        "pylintrc": f"[MAIN]\ninit-hook={trace}\n",
        "setup.cfg": "[flake8:local-plugins]\nextension = X1 = plugin:X\npaths = .\n",
        "tox.ini": "[flake8:local-plugins]\nextension = X1 = plugin:X\npaths = .\n",
        "pyproject.toml": f"[tool.pylint.main]\ninit-hook = {trace!r}\n",
        ".gitattributes": "* export-ignore\n",
        **dict.fromkeys(ODD_NAMES, branching(1)),
        **dict.fromkeys(["plugin.py", "setup.py", "isort.py", "lizard.py", "sitecustomize.py", "__init__.py"], trace),
    }
    repo.commit("Everything", files)
    return repo


def test_awkward_files_are_marked_and_the_rest_analyzed(awkward):
    results = by_path(analyses(CoCom, awkward)[0])
    assert {path: result["error"] for path, result in results.items() if "error" in result} == {
        "binary.py": "binary",
        "huge.py": "larger than 10 MB",
        "minified.py": "minified",
        "link.py": "symbolic link",
        "module.py": "submodule",
    }
    assert (results["latin.py"]["warning"], results["latin.py"]["ccn"]) == ("not UTF-8", 2)
    assert [results[name]["ccn"] for name in (*ODD_NAMES[:-1], "caf\\xe9.py")] == [2] * 6


@pytest.mark.parametrize(("backend", "category"), BUILT_IN, ids=[category for _, category in BUILT_IN])
def test_nothing_of_a_repository_is_run_or_taken_for_settings(awkward, backend, category, monkeypatch, tmp_path):
    monkeypatch.chdir(awkward)
    [item] = backend(awkward, category=category, details=True).fetch()
    assert item.data["analysis"]
    assert not (awkward.path.parent / "trace").exists()
    assert not awkward.git("status", "--porcelain", "--ignore-submodules")
    if (backend, category) in RUN_IN_PYTHON:
        marked = by_path(item.data["unanalyzed"])
        assert marked["broken.py"]["error"].startswith("unparsable")
        assert marked.keys() - {"minified.py"} == {"binary.py", "huge.py", "link.py", "module.py", "broken.py"}


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_worker_analyzes_into_postgresql(store, tidings, repo):
    odd = {os.fsdecode(b"caf\xe9.py"): branching(2), "nul.py": "#" * 9000 + "\n" * 99 + 'def f(): "\0"\n'}
    repo.commit("One", odd)
    store.add(repo, "cocom", category=TREE, details=True)
    with running_redis() as redis:
        tidings("worker", "--burst", "--redis", redis.url)
    [item] = store.items()
    assert {entry["file_path"]: entry["ccn"] for entry in item["data"]["analysis"]} == {"caf\\xe9.py": 3, "nul.py": 1}


def grow_at_random(repo, chance, commits):
    for _ in range(commits):
        branch = chance.choice(["main", "side"])
        repo.git("checkout", "-q", branch)
        present = [path.name for path in sorted(repo.path.glob("*.py"))]
        files = {f"f{chance.randrange(8)}.py": branching(chance.randrange(6))}
        if present and chance.random() < 0.4:
            old = chance.choice(present)
            files = {old: None, f"moved{chance.randrange(99)}.py": (repo.path / old).read_text()}
        repo.commit("Change", files)
        if chance.random() < 0.3:
            repo.git("merge", "-q", "-s", "ours", "--no-edit", "side" if branch == "main" else "main")


@pytest.mark.parametrize("settings", [{}, {"in_paths": "f1.py,f2.py"}, {"from_date": "2024-01-01T15:00"}], ids=str)
def test_the_store_holds_differences_that_add_up_to_the_trees(repo, store, settings, monkeypatch):
    monkeypatch.setattr(trees, "_MOST_KEPT", 3)
    repo.commit("Start", {"still.js": "let x\n", "f1.py": "x = 1\n"})
    repo.git("branch", "side")
    store.add(repo, "cocom", category=TREE, **settings)
    for seed in 1, 2:
        grow_at_random(repo, random.Random(seed), 10)
        store.sync()
    stored, fetched = store.items(), list(CoCom(repo, category=TREE, **settings).fetch())
    assert len(stored) == len(fetched) > 2
    for item in fetched:
        entries = [
            {name: value for name, value in each.items() if name != "in_commit"} for each in item.data["analysis"]
        ]
        assert whole_tree(stored, item.key) == entries
        if not settings:
            assert list(by_path(entries)) == repo.git("ls-tree", "--name-only", item.key).split()
    if not settings:
        assert sum("still.js" in str(item) for item in stored) == 1


def test_a_force_push_leaves_the_overview_of_the_new_history(repo, store):
    from tidings.store import memory, tables

    repo.commit("One", {"a.py": branching(1)})
    dropped = repo.commit("Two", {"a.py": branching(9)})
    store.add(repo, "cocom")
    store.sync()
    repo.git("reset", "-q", "--hard", "HEAD~")
    kept = repo.commit("Again", {"a.py": branching(2)})
    store.sync()
    with store.reading() as db:
        overview = memory.get(db, db.scalar(tables.sources.select().with_only_columns(tables.sources.c.id)), "overview")
    assert (kept.encode() in overview, dropped.encode() in overview) == (True, False)
