"""Checks that calve's Python modules import one another in no cycle.

Imports within functions and under TYPE_CHECKING count too, since they only hide a cycle."""

import ast
import sys
from collections.abc import Container, Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path


def imports(source: str, package: str, modules: Container[str]) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            # `from a import b` depends on the module a.b if there is one, and otherwise on a.
            for alias in node.names:
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in modules else base


def find_cycle(root: Path) -> list[str]:
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted([*root.rglob("*.py"), *root.rglob("*.pyi")])
    }
    graph = {
        module: list(imports(path.read_text(), ".".join(path.relative_to(root).parts[:-1]), paths))
        for module, path in paths.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


if __name__ == "__main__":
    cycle = find_cycle(Path("python"))
    sys.exit(f"import cycle: {' imports '.join(cycle)}" if cycle else 0)
