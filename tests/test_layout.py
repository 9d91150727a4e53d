"""The shape of the code that `docs/architecture.md` promises."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import steelyard

ROOT = Path(steelyard.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): (
        ast.parse(path.read_text(encoding="utf-8"))
    )
    for path in ROOT.rglob("*.py")
}


def imported_by(module):
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom) and node.module in TREES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: set(imported_by(module)) for module in TREES})
    assert set(order.static_order()) == set(TREES)


def test_private_modules_stay_in_their_package():
    uses = [(module, used) for module in TREES for used in imported_by(module) if "._" in used]
    assert [pair for pair in uses if pair[0].split(".")[1] != pair[1].split(".")[1]] == []


def test_no_class_name_means_two_things():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
