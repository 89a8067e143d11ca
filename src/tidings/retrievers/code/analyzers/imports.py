"""Which Python module imports which, from Python's own parser."""

import ast
import sys
from collections.abc import Iterator

from tidings.model import Json
from tidings.retrievers.code.analyzer import File, Tree, sound
from tidings.retrievers.code.analyzers.python import PythonAnalyzer, module_names


class Imports(PythonAnalyzer):
    category = "code_dependencies_imports"
    piece_bytes = 1_000_000

    def analyze(self, file: File) -> Json:
        return {"imports": sorted(set(_imported(ast.parse(file.content))))}

    def summarize(self, tree: Tree) -> Json:
        names = module_names(tree)
        modules, edges = set(names.values()), set()
        for path, result in sound(tree.listed).items():
            package = names[path] if path.endswith("/__init__.py") else names[path].rpartition(".")[0]
            for imported in result["imports"]:
                target = _absolute(imported, package)
                while target and target not in modules:
                    target = target.rpartition(".")[0]
                if target and target != names[path]:
                    edges.add((names[path], target))
        tops = {name.partition(".")[0] for result in sound(tree.results).values() for name in result["imports"]}
        graph = {
            "directed": True,
            "multigraph": False,
            "graph": {"name": "packages"},
            "nodes": [{"id": name} for name in sorted({names[path] for path in tree.listed})],
            "edges": [{"source": source, "target": target} for source, target in sorted(edges)],
        }
        return {"packages": graph, "external": sorted(tops - modules - sys.stdlib_module_names - {""})}


def _imported(module: ast.AST) -> Iterator[str]:
    """Dotted names, with a leading dot for each level of a relative import."""
    pending = [module]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (start + alias.name for alias in node.names)
        else:
            pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))


def _absolute(name: str, package: str) -> str:
    rest = name.lstrip(".")
    if not (level := len(name) - len(rest)):
        return name
    parts = package.split(".") if package else []
    return ".".join([*parts[: len(parts) - level + 1], rest]) if level <= len(parts) else ""
