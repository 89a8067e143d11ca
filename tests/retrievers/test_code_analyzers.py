"""What each analyser says, and that Graal and cloc say the same."""

import json
import os
import random
import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.repository import Repository
from tests.support.servers import PEERS, require
from tidings.fetching import registry
from tidings.retrievers.code import CoDep, CoLang, CoLic, CoQua, File
from tidings.retrievers.code.analyzers import lines
from tidings.retrievers.code.analyzers.complexity import LizardFile
from tidings.retrievers.code.analyzers.manifests import Manifests
from tidings.retrievers.code.analyzers.python import Flake8

PYTHON = '''\
#!/usr/bin/env python
"""A module.

With more to say."""
import os, subprocess
import yaml.loader
from pkg import b
from .sub.c import thing


# A comment
def run(x, y):
    if x and y:
        return eval(x)  # beside code
    subprocess.call("""one
    two""", shell=y)
    return thing
'''
SOURCES = {
    "pkg/__init__.py": "",
    "pkg/a.py": PYTHON,
    "pkg/b.py": "X = 1\r\n\r\n# Windows\r\n",
    "pkg/sub/__init__.py": "from .. import b\n",
    "pkg/sub/c.py": "thing = 1",
    "web/app.js": "/**\n * Doc\n\n */\nfunction f(a) {\n  // why\n  return a ? `x\n\n${a}` : 'http://y'\n}\n",
    "cmd/main.go": 'package main\n\n// Main runs.\nfunc main() {\n\tif a && b { /* none */ }\n\tprint(`"`)\n}\n',
    "lib/m.c": "#include <m.h>\n/* a\n   b */\nint f(int a) {\n  while (a) a--; // c\n\n  return a;\n}\n",
    "A.java": "/* Licence */\nclass A {\n  int f(int a) { switch (a) { case 1: return 2; } return 0; }\n}\n",
    "run.sh": "#!/bin/sh\n# it's this\n\necho \"it's\"\n# and that\n",
    "doc.rst": "Title\n=====\n\n.. a comment\n   goes on\n\nText\n",
    "README.md": "# Title\n\n<!-- hidden -->\nText\n",
    "page.css": "/* a\n\n b */\np { color: red }\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repo = Repository(tmp_path_factory.mktemp("analyzed") / "project")
    repo.commit("Start", SOURCES)
    repo.git("checkout", "-qb", "side")
    repo.commit("Side\n\nSigned-off-by: A <a@example.org>", {"pkg/b.py": "def f(a):\n    return a or 1\n"})
    repo.git("checkout", "-q", "main")
    repo.commit("Move", {"lib/m.c": None, "lib/a.c": SOURCES["lib/m.c"], "doc.rst": None})
    repo.clock += timedelta(hours=1)
    repo.git("merge", "-q", "--no-edit", "side")
    return repo


@pytest.fixture
def beside_graal(project, tmp_path):
    """Graal's items and ours, less what differs by design."""
    program = require(PEERS / "graal" / "bin" / "graal", "Graal", "peers")
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}

    def comparable(item):
        data = item["data"] | {"files": sorted(item["data"].get("files", ()))}
        return item | {"timestamp": None, "graal_version": None, "data": data}

    def run(backend, category, *flags, **options):
        places = "--git-path", tmp_path / "mirror", "--worktree-path", tmp_path / "trees"
        command = [program, backend, project.path, "--category", category, "--json-line", *places, *flags]
        done = subprocess.run(command, env=environment, capture_output=True, check=True)
        theirs = [comparable(json.loads(line)) for line in done.stdout.splitlines()]
        return theirs, list(map(comparable, registry.load(backend)(project, **options).fetch(category)))

    return run


def test_changed_files_are_graals(beside_graal):
    theirs, ours = beside_graal("cocom", "code_complexity_lizard_file", "--details", details=True)
    assert len(ours) == 4
    assert ours == theirs


def test_a_whole_tree_is_graals(beside_graal):
    start = "2024-01-01T13:30"
    theirs, ours = beside_graal("cocom", "code_complexity_lizard_repository", "--from-date", start, from_date=start)
    for item in theirs:
        item["data"]["analysis"].sort(key=lambda entry: entry["file_path"])
    assert len(ours) == 1
    assert ours == theirs


@pytest.mark.parametrize(
    "work", ["colang code_language_cloc", "coqua code_quality_flake8", "covuln code_vulnerabilities"]
)
def test_summaries_are_graals(beside_graal, work):
    options = {} if "colang" in work else {"from_date": "2024-01-01T13:30", "entrypoint": "pkg"}
    flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
    theirs, ours = beside_graal(*work.split(), *flags, **options)
    assert ours
    assert ours == theirs


def first(backend, repo, category=None, **options):
    return next(backend(repo, **options).fetch(category)).data["analysis"]


def test_languages_need_no_program(project):
    languages = first(CoLang, project)
    assert languages["Python"] == {"total_files": 5, "loc": 13, "blanks": 4, "comments": 5}
    assert languages["Shell"] == {"total_files": 1, "loc": 2, "blanks": 1, "comments": 2}


@settings(max_examples=60)
@given(st.sampled_from(["file.md", "file.rst", "file.sh", "file.css"]), st.text("a #/*\"'.<!->\n\r\t", max_size=40))
def test_every_line_is_of_one_kind(tmp_path_factory, name, text):
    file = File(name, text.encode(), str(tmp_path_factory.getbasetemp()))
    counts = lines.count(file)
    assert min(counts.values()) >= 0
    assert sum(counts.values()) == len(file.text.splitlines())


def test_a_comment_marker_in_a_string_starts_no_comment(repo):
    repo.commit("Routes", {"a.js": "get('/*')\nrun()\nget('*/')\n"})
    assert first(CoLang, repo)["JavaScript"]["comments"] == 0


@pytest.mark.parametrize(
    ("name", "text", "comments"),
    [
        ("file.rb", "#!/bin/ruby\n# a\nx = <<~T\n  # b\nT\n=begin\nc\n\n=end\ny # d\n", 5),
        ("file.pl", "#!/bin/perl\ns/'//;\n# it's\n=head1 A\n\nb\n=cut\nmy $x = $#y;\n__END__\nc\n", 6),
        ("file.py", "#!/bin/python\n#!/bin/python\na = 1\n", 1),
    ],
    ids=["ruby", "perl", "python"],
)
def test_comments_in_scripts_go_by_how_a_line_begins(tmp_path, name, text, comments):
    assert LizardFile().analyze(File(name, text.encode(), str(tmp_path)))["comments"] == comments


@pytest.mark.parametrize("analyzer", ["Pylint", "Bandit"])
def test_tools_leave_nothing_in_the_home_folder_even_when_they_crash(tmp_path, analyzer):
    (scratch := tmp_path / "100%d").mkdir()
    script = f"""
from tidings.retrievers.code import File
from tidings.retrievers.code.analyzers.python import {analyzer}
print({analyzer}().analyze_all([File("a.py", b"1 + " * 900 + b"1", {str(scratch)!r})]))
"""
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "PYLINTHOME"], str(tmp_path))
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert (b"astroid-error" if analyzer == "Pylint" else b"num_vulns") in done.stdout
    assert list(tmp_path.rglob("*")) == [scratch]


def test_a_file_that_crashes_flake8_does_not_get_the_warnings_of_another(tmp_path):
    files = [File("a.py", text, str(tmp_path)) for text in (b"import os\n", b"1 + " * 900 + b"1\n", b"x = 1\n")]
    crashed = {"error": "the analyser failed: one of flake8's checks crashed"}
    assert Flake8().analyze_all(files) == [{"warnings": 1}, crashed, {"warnings": 0}]


def test_pylint_rates_the_tree_and_names_modules(project):
    analysis = first(CoQua, project, details=True, entrypoint="pkg/sub")
    assert analysis["modules"]["sub.c"][0].startswith("pkg/sub/c.py:1:0: C0304: Final newline missing")
    assert (analysis["num_modules"], analysis["quality"]) == (2, "0.00")
    assert first(CoQua, project, entrypoint="absent") == {}


def test_imports_are_resolved_within_the_tree(project):
    analysis = first(CoDep, project)
    edges = [(edge["source"], edge["target"]) for edge in analysis["packages"]["edges"]]
    assert edges == [("pkg.a", "pkg.b"), ("pkg.a", "pkg.sub.c"), ("pkg.sub", "pkg.b")]
    assert analysis["external"] == ["yaml"]


MANIFESTS = {
    "requirements/dev.txt": (
        "\ufeff# c\r\n-r base.txt\r\nFlask[async]>=2 ; os_name=='posix' # why\r\nrich==1 \\\r\n  --hash=sha256:0\r\n",
        ["pypi Flask >=2 runtime", "pypi rich ==1 runtime"],
    ),
    "pyproject.toml": (
        "[project]\ndependencies=['a>1']\n[dependency-groups]\ndev=['b',{include-group='x'}]\n"
        "[tool.poetry.dependencies]\npython='3'\nc={version='^2'}",
        ["pypi a >1 runtime", "pypi b None dev", "pypi c ^2 runtime"],
    ),
    "setup.cfg": ("[options]\ninstall_requires=\n a\n b<2", ["pypi a None runtime", "pypi b <2 runtime"]),
    "setup.py": ("setup(install_requires=run(), extras_require={'x': ['a']})", ["pypi a None x"]),
    "Pipfile": ("[dev-packages]\na='*'", ["pypi a * dev"]),
    "web/package.json": ('{"devDependencies": {"@a/b": "^1"}}', ["npm @a/b ^1 dev"]),
    "composer.json": ('{"require": {"a/b": "1"}, "require-dev": []}', ["composer a/b 1 runtime"]),
    "Cargo.toml": ("[dev-dependencies]\na={path='..'}", ["cargo a None dev"]),
    "go.mod": (
        "module m\nrequire a.org/a v1.0.0\nrequire (\n\t// gone v1\n\tb.org/b v2.0.0 // indirect\n)\n",
        ["golang a.org/a v1.0.0 runtime", "golang b.org/b v2.0.0 indirect"],
    ),
    "Gemfile": ("gem 'a', '~> 1'\n# gem 'b'", ["gem a ~> 1 runtime"]),
    "pom.xml": (
        '<project xmlns="urn:x"><dependencies><dependency><groupId>g</groupId><artifactId>a</artifactId>'
        "<scope>test</scope></dependency></dependencies></project>",
        ["maven g:a None test"],
    ),
    "ci/Dockerfile.test": (
        "FROM --platform=x host:5000/a:1 AS base\nRUN apt-get update && apt-get -y install -q \\\n git=1 curl"
        " >/dev/null 2>&1; pip install -r r.txt 'b>=2'\nfrom base\n",
        ["docker host:5000/a 1 runtime", "deb git 1 runtime", "deb curl None runtime", "pypi b >=2 runtime"],
    ),
}


@pytest.mark.parametrize("path", MANIFESTS)
def test_manifests_give_their_dependencies(path):
    analyzer, (text, expected) = Manifests(), MANIFESTS[path]
    assert analyzer.accepts(path)
    found = analyzer.analyze(File(analyzer.reads_as(path), text.encode(), ""))["dependencies"]
    assert [" ".join(map(str, each.values())) for each in found] == expected


@pytest.mark.parametrize("path", MANIFESTS)
def test_a_mangled_manifest_gives_named_dependencies_or_is_unparsable(path):
    analyzer, (text, _), chance = Manifests(), MANIFESTS[path], random.Random(1)
    for _ in range(60):
        start = chance.randrange(len(text))
        mangled = text[:start] + chance.choice(["", *"\n\\'\"()[]{}=:#1 "]) + text[start + chance.choice([0, 1, 6]) :]
        (result,) = analyzer.analyze_all([File(analyzer.reads_as(path), mangled.encode(), "")])
        if "error" in result:
            assert result["error"].startswith("unparsable: "), mangled
        else:
            assert all(isinstance(each["name"], str) for each in result["dependencies"]), mangled


def test_a_broken_manifest_is_marked(repo):
    repo.commit("One", {"package.json": "{", "go.mod": "", "other.txt": ""})
    good, broken = first(CoDep, repo, "code_dependencies_manifests")
    assert (good["dependencies"], broken["error"][:10]) == ([], "unparsable")


def test_licenses_come_from_tags_and_texts(repo, pytestconfig):
    license_text = (pytestconfig.rootpath / "LICENSE").read_text()
    repo.commit(
        "One",
        {
            "LICENSE.md": license_text,
            "a.c": "/* SPDX-License-Identifier: GPL-2.0-only OR MIT */\n/* Copyright (C) 2020 Ines Vale */\n",
            "b.py": "".join(f"# {line}\n" for line in license_text.splitlines()) + "\nx = 1\n",
            "c.py": "# This checks the license field.\n",
        },
    )
    found = first(CoLic, repo)
    assert [each["licenses"] for each in found] == [["MIT"], ["GPL-2.0-only OR MIT"], ["MIT"], []]
    assert found[1]["copyrights"] == ["Copyright (C) 2020 Ines Vale"]


def test_scancode_finds_licenses(repo):
    pytest.importorskip("scancode", reason="the extra scancode is not installed")
    repo.commit("One", {"a.c": "/* Copyright (c) 2020 Ines Vale. Released under the MIT license. */\n"})
    [found] = first(CoLic, repo, "code_license_scancode", time_limit=600)
    assert found["licenses"][0]["license_expression_spdx"] == "MIT"
    assert "Ines Vale" in found["copyrights"][0]["copyright"]
