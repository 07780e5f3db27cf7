import ast
from pathlib import Path

import vj

# A part may import those before it.
ORDER = [
    "reference",
    "errors",
    "parallel",
    "progress",
    "kernels",
    "model",
    "formats",
    "detection",
    "dataset",
    "evaluation",
    "training",
    "inspection",
    "opencv",
    "expression",
    "cli",
]


def test_imports_point_one_way():
    package, wrong = Path(vj.__file__).parent, []
    for path in package.rglob("*.py"):
        part = path.relative_to(package).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text())) if not part.startswith("__") else ():
            names = (
                [node.module]
                if isinstance(node, ast.ImportFrom)
                else [alias.name for alias in node.names]
                if isinstance(node, ast.Import)
                else []
            )
            wrong += [
                (path, name)
                for name in names
                if name.startswith("vj.") and ORDER.index(name.split(".")[1]) > ORDER.index(part)
            ]
    assert not wrong
