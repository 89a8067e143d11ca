"""The docs agree with the product."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from tests.support.manual import GUIDES, PAGES, ROOT, blocks_of
from tidings.cli import Invocation, cli
from tidings.config import read_config
from tidings.fetching import registry
from tidings.fetching.options import by_proper_name


def test_the_reference_of_options_is_current():
    written = subprocess.check_output([sys.executable, ROOT / "docs" / "write_options.py"], text=True)
    assert written == (ROOT / "docs" / "options.md").read_text(), "run make reference"


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    assert links
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), (page.name, link)
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings], (
                page.name,
                link,
            )


@pytest.mark.parametrize("command", [name for name, command in cli.commands.items() if not command.hidden])
def test_every_command_is_described(command):
    assert f"`tidings {command}" in (ROOT / "docs" / "commands.md").read_text()
    assert CliRunner().invoke(cli, [command, "--help"], obj=Invocation()).stdout.startswith(f"Usage: cli {command}")


@pytest.mark.parametrize("command", cli.commands.values(), ids=cli.commands)
def test_the_list_of_commands_matches_each_command(command):
    actual = command.load()
    assert (command.name, command.hidden) == (actual.name, actual.hidden)
    assert command.get_short_help_str(200) == actual.get_short_help_str(200)


def test_every_retriever_is_in_the_table():
    table = (ROOT / "docs" / "sources.md").read_text().partition("\n## ")[0]
    assert [name for name in registry.names() if f"`{name}`" not in table] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name})" not in readme] == []


def test_the_targets_that_are_named_exist():
    named = {target for page in PAGES for target in re.findall(r"(?m)(?:^|`)make ([a-z]+)(?:`| +#)", page.read_text())}
    assert {"run", "test"} <= named <= set(re.findall(r"(?m)^([a-z]+):", (ROOT / "Makefile").read_text()))


def calls_in(script):
    """The arguments of each `tidings` in some lines of shell."""
    for line in script.replace("\\\n", " ").splitlines():
        if call := re.search(r"(?:^(?:\$ |\w+=\S+ )*|[|;&] )tidings (.*)", line):
            words = shlex.split(call[1], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word[0] in "|<>;&"), None)]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in GUIDES], ids=lambda page: page.stem)
def test_what_the_reference_shows_is_accepted(page, tmp_path, monkeypatch):
    parsed = []
    monkeypatch.setattr(click.Command, "invoke", lambda command, context: parsed.append(context))  # nothing runs
    for kind in click.Path, click.File:
        monkeypatch.setattr(kind, "convert", lambda _, value, *rest: value)
    for block in blocks_of(page):
        if block.language == "python":
            compile(block.text, page, "exec")
        elif block.language == "toml":
            (tmp_path / "tidings.toml").write_text(block.text)
            read_config(tmp_path / "tidings.toml")
        for arguments in calls_in(block.text) if block.language in ("sh", "console") else ():
            cli.main(arguments, standalone_mode=False, obj=Invocation())
            command, given = parsed[-1].command.name, parsed[-1].params
            if command == "fetch" and given["backend"]:
                retriever = registry.load(given["backend"])
                retriever.command(retriever).setup_cmd_parser().parse_args(given["arguments"])
            elif command == "add" and given.get("kind"):
                settings = dict(each.split("=", 1) for each in given["settings"])
                by_proper_name(registry.load(given["kind"]).options_type, settings)
