"""The dependencies that manifests and Dockerfiles declare. Manifests that are programs are parsed, never run."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple
lazy import configparser
lazy from xml.etree import ElementTree

lazy from dockerfile_parse import DockerfileParser
lazy from packaging.requirements import InvalidRequirement, Requirement

from tidings.model import Json
from tidings.retrievers.code.analyzer import Analyzer, File, Unfit

_RUNTIME = "runtime"
_REQUIREMENTS = re.compile(r"(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]+)\.(?:txt|in)$")
_DOCKERFILE = re.compile(r"(?:^|/)(?:(?:Docker|Container)file(?:[.-](?!dockerignore)[^/]*)?|[^/]*\.[Dd]ockerfile)$")
_INSTALL = re.compile(r"\b(apt-get|apt|apk|dnf|yum|pip)3?(?: +-\S+)* +(?:install|add) ((?:(?! \d?[<>])[^;&|])*)")
_FLAG_WITH_VALUE = re.compile(r"(?<!\S)(?:-[rcetifoX]|--(?:virtual|repository|requirement|constraint|target)) +\S+")
_GO_MODULE = re.compile(r'^[ \t]*"?([^\s/"][^\s"]*)"?[ \t]+(v\S+)(.*)', re.MULTILINE)
_ECOSYSTEMS = {"apt-get": "deb", "apt": "deb", "apk": "apk", "dnf": "rpm", "yum": "rpm"}


class Dependency(NamedTuple):
    ecosystem: str
    """As a package URL names it."""
    name: str
    version: str | None
    scope: str = _RUNTIME


class Manifests(Analyzer):
    category = "code_dependencies_manifests"
    tools = ("packaging", "dockerfile-parse")
    whole_tree = True

    def accepts(self, path: str) -> bool:
        return self.reads_as(path) in _PARSERS

    def reads_as(self, path: str) -> str:
        if _REQUIREMENTS.search(path):
            return "requirements.txt"
        return "Dockerfile" if _DOCKERFILE.search(path) else path.rpartition("/")[2]

    def analyze(self, file: File) -> Json:
        try:
            return {"dependencies": [each._asdict() for each in _PARSERS[file.name](file.text)]}
        except (ValueError, TypeError, AttributeError) as error:
            raise Unfit(f"unparsable: {error}") from None


def _python(lines: Iterable[object], scope: str = _RUNTIME) -> Iterator[Dependency]:
    for line in lines:
        with suppress(InvalidRequirement):  # a comment, a flag or a path
            wanted = Requirement(re.split(r"(?:^|\s)(?:#|--)", str(line))[0].strip())
            yield Dependency("pypi", wanted.name, wanted.url or str(wanted.specifier) or None, scope)


def _table(ecosystem: str, table: Json, scope: str) -> Iterator[Dependency]:
    for name, wanted in table.items():
        version = wanted.get("version") if isinstance(wanted, dict) else wanted
        yield Dependency(ecosystem, name, version if isinstance(version, str) else None, scope)


def _sections(ecosystem: str, parse: Callable[[str], Json], scopes: dict[str, str]) -> Callable[[str], Iterable[Any]]:
    def dependencies(text: str) -> Iterator[Dependency]:
        document = parse(text)
        for section, scope in scopes.items():
            yield from _table(ecosystem, document.get(section) or {}, scope)

    return dependencies


def _pyproject(text: str) -> Iterator[Dependency]:
    document = tomllib.loads(text)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    yield from _python(project.get("dependencies", ()))
    yield from _python(document.get("build-system", {}).get("requires", ()), "build")
    for scope, lines in (
        *project.get("optional-dependencies", {}).items(),
        *document.get("dependency-groups", {}).items(),
    ):
        yield from _python(lines, scope)
    for scope, group in {_RUNTIME: poetry, **poetry.get("group", {})}.items():
        yield from (each for each in _table("pypi", group.get("dependencies", {}), scope) if each.name != "python")


def _setup_cfg(text: str) -> Iterator[Dependency]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message.partition("\n")[0]) from None
    yield from _python(parser.get("options", "install_requires", fallback="").splitlines())
    for scope, lines in parser.items("options.extras_require") if parser.has_section("options.extras_require") else ():
        yield from _python(lines.splitlines(), scope)


def _setup_py(text: str) -> Iterator[Dependency]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
            with suppress(ValueError):  # only running it would tell
                value = ast.literal_eval(node.value)
                for scope, lines in (value if isinstance(value, dict) else {_RUNTIME: value}).items():
                    yield from _python(lines.splitlines() if isinstance(lines, str) else lines, scope)


def _cargo(text: str) -> Iterator[Dependency]:
    document = tomllib.loads(text)
    for part in document, document.get("workspace", {}), *document.get("target", {}).values():
        for prefix in "", "dev-", "build-":
            yield from _table("cargo", part.get(f"{prefix}dependencies", {}), prefix[:-1] or _RUNTIME)


def _go_mod(text: str) -> Iterator[Dependency]:
    for block, single in re.findall(r"^require[ \t]*(?:\(.*((?:\n(?![ \t]*\)).*)*)|(.+))", text, re.MULTILINE):
        for name, version, rest in _GO_MODULE.findall(block or single):
            yield Dependency("golang", name, version, "indirect" if "// indirect" in rest else _RUNTIME)


def _gemfile(text: str) -> Iterator[Dependency]:
    for name, version in re.findall(r"""^[ \t]*gem[ (]+["']([^"']+)["'](?:, *["']([^"']+))?""", text, re.MULTILINE):
        yield Dependency("gem", name, version or None)


def _pom(text: str) -> Iterator[Dependency]:
    for each in ElementTree.fromstring(text).iterfind("{*}dependencies/{*}dependency"):
        group, name, version, scope = (
            (each.findtext(f"{{*}}{field}") or "").strip() for field in ("groupId", "artifactId", "version", "scope")
        )
        yield Dependency("maven", f"{group}:{name}", version or None, scope or _RUNTIME)


def _dockerfile(text: str) -> Iterator[Dependency]:
    stages = {"scratch"}
    for step in DockerfileParser(fileobj=BytesIO(text.encode())).structure:
        words = [word for word in step["value"].split() if not word.startswith("--")]
        if step["instruction"] == "FROM" and words:
            if words[0].lower() not in stages:
                name, *version = re.split(r"@|:(?!\d+/|-)", words[0], maxsplit=1)
                yield Dependency("docker", name, version[0] if version else None)
            stages.update(word.lower() for word in words[2:])
        elif step["instruction"] == "RUN":
            for tool, arguments in _INSTALL.findall(" ".join(step["value"].split())):
                names = [word.strip("'\"") for word in _FLAG_WITH_VALUE.sub("", arguments).split()]
                packages = [name for name in names if name[:1].isalnum()]
                if tool == "pip":
                    yield from _python(packages)
                else:
                    for name, _, pinned in (package.partition("=") for package in packages):
                        yield Dependency(_ECOSYSTEMS[tool], name, pinned or None)


_NPM = {"dependencies": _RUNTIME} | {f"{scope}Dependencies": scope for scope in ("dev", "peer", "optional")}
_PARSERS: dict[str, Callable[[str], Iterable[Dependency]]] = {
    "requirements.txt": lambda text: _python(text.replace("\\\n", " ").splitlines()),
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "Pipfile": _sections("pypi", tomllib.loads, {"packages": _RUNTIME, "dev-packages": "dev"}),
    "package.json": _sections("npm", json.loads, _NPM),
    "composer.json": _sections("composer", json.loads, {"require": _RUNTIME, "require-dev": "dev"}),
    "Cargo.toml": _cargo,
    "go.mod": _go_mod,
    "Gemfile": _gemfile,
    "pom.xml": _pom,
    "Dockerfile": _dockerfile,
}
