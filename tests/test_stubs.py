import ast
import re
from pathlib import Path
from types import ModuleType

import pytest

import punctum
from punctum import _core

STUBS = Path(punctum.__file__).parent / "_core"
MODULES = {"__init__": _core} | {name: part for name, part in vars(_core).items() if isinstance(part, ModuleType)}


def declared(body):
    """The public names of a stub's module or class, with their nodes. Type aliases exist only in stubs."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) != "TypeAlias":
            yield node.target.id, node


def check_arguments(node, function):
    signature = function.__doc__.splitlines()[0].partition(" -> ")[0]
    real = [name for name in re.findall(r"(?:\(|, )(\w+): ", signature) if name != "self"]
    stated = [argument.arg for argument in node.args.posonlyargs + node.args.args if argument.arg != "self"]
    assert len(stated) == len(real), node.name
    assert stated == real or real[0] == "arg0", node.name


def test_each_compiled_module_has_a_stub():
    assert {path.stem for path in STUBS.glob("*.pyi")} == set(MODULES)


@pytest.mark.parametrize("name", MODULES)
def test_a_stub_has_the_names_and_arguments_of_its_module(name):
    module, nodes = MODULES[name], dict(declared(ast.parse((STUBS / f"{name}.pyi").read_text()).body))
    public = {key for key, value in vars(module).items() if key[0] != "_" and not isinstance(value, ModuleType)}
    assert {key for key in nodes if not key.startswith("_")} == public
    for key in public:
        node, real = nodes[key], getattr(module, key)
        if isinstance(node, ast.FunctionDef):
            check_arguments(node, real)
        elif isinstance(node, ast.ClassDef):
            for member, part in declared(node.body):
                found = getattr(real, member)
                if isinstance(part, ast.FunctionDef) and not part.decorator_list:
                    check_arguments(part, found)
