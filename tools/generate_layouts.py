"""Writes the kernels' C headers from packager/plan/layouts/: `python -m tools.generate_layouts`.

Each module there gives one params.h, with a struct for each class of params and an enum for each IntEnum. Docstrings
and the comments on fields carry over, so a layout's specification stands beside its kernel. layouts.h lists them all.
"""

import inspect
import re
from dataclasses import Field, fields
from enum import Enum
from itertools import pairwise
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Any, get_args, get_origin

from packager.files import FIRMWARE_DIR
from packager.plan.layouts import FOLDERS, LAYOUTS, shared
from packager.plan.layouts.definition import Layout, Params, Unsigned
from packager.target.instruction_sets import INSTRUCTION_SETS
from tools.generating import snake_case, write_files

KERNELS = FIRMWARE_DIR / "runtime" / "kernels"
_LINE_LENGTH = 120
_WORD_TYPES = {int: "int32_t", bool: "int32_t", Unsigned: "uint32_t", float: "float"}


def _folder(module_name: str) -> str:
    return module_name.rpartition(".")[2]


def _header_path(module_name: str) -> str:
    """From the folder of the kernels."""
    return "params.h" if module_name == shared.__name__ else f"{_folder(module_name)}/params.h"


def _c_type(kind: Any) -> str:
    if kind in _WORD_TYPES:
        return _WORD_TYPES[kind]
    if issubclass(kind, Enum):
        return "int32_t"
    if issubclass(kind, Layout):
        return f"mpk_{kind.name}_params"
    return f"mpk_{snake_case(kind.__name__)}"


def _element_type(field: Field[Any]) -> Any:
    """Of an array, a list or an optional param; or else the field's own type."""
    if get_origin(field.type) not in (tuple, UnionType):
        return field.type
    (element,) = set(get_args(field.type)) - {Ellipsis, NoneType}
    return element


def _is_list(field: Field[Any]) -> bool:
    return Ellipsis in get_args(field.type)


def _comment(text: str) -> list[str]:
    first, *rest = text.splitlines()
    lines = [f"/* {first}", *(f"   {line}".rstrip() for line in rest)]
    if len(lines[-1]) + len(" */") > _LINE_LENGTH:
        return [*lines, "*/"]
    return [*lines[:-1], f"{lines[-1]} */"]


def _remarks(kind: type) -> dict[str, str]:
    """The comment at the end of the line of each field or member that has one."""
    return dict(re.findall(r"^    (\w+)(?::| =).*?  # (.*)$", inspect.getsource(kind), re.MULTILINE))


def _with_remark(declaration: str, remark: str | None) -> list[str]:
    if remark is None:
        return [declaration]
    line = f"{declaration} /* {remark} */"
    return [line] if len(line) <= _LINE_LENGTH else [f"    /* {remark} */", declaration]


def _enum(kind: type[Enum]) -> list[str]:
    prefix = f"MPK_{snake_case(kind.__name__).upper()}"
    remarks = _remarks(kind)
    lines = ["enum {"]
    for name, member in kind.__members__.items():
        lines += _with_remark(f"    {prefix}_{name} = {member.value},", remarks.get(name))
    return [*lines, "};"]


def _member(field: Field[Any], remark: str | None, indent: str) -> list[str]:
    element = _element_type(field)
    extent = ""
    if get_origin(field.type) is tuple:
        extent = "[]" if _is_list(field) else f"[{len(get_args(field.type))}]"
    if inspect.isclass(element) and issubclass(element, Enum):
        remark = remark or f"MPK_{snake_case(element.__name__).upper()}_..."
    return _with_remark(f"{indent}{_c_type(element)} {field.name}{extent};", remark)


def _struct(kind: type[Params]) -> list[str]:
    declared = fields(kind)
    if not declared:
        return ["/* It has no params. */"]
    if _is_list(declared[0]):  # C has no struct of a list alone
        return [f"/* Its params are a list of {_c_type(_element_type(declared[0]))}. */"]
    required = [field for field in declared if field.default is not None]
    optional = list(declared[len(required) :])
    assert all(field.default is None for field in optional), f"{kind.__name__}: optional params come last"
    assert not any(map(_is_list, declared[:-1])), f"{kind.__name__}: a list comes last"
    remarks = _remarks(kind)
    lines = ["typedef struct __attribute__((may_alias)) {"]  # the image holds words, which other types read too
    for field in required:
        lines += _member(field, remarks.get(field.name), "    ")
    if optional:
        lines.append("    union {")
        for field in optional:
            lines += _member(field, remarks.get(field.name), "        ")
        lines.append("    } optional;")
    return [*lines, f"}} {_c_type(kind)};"]


def _definition(kind: type) -> list[str]:
    if issubclass(kind, Enum):
        return _enum(kind)
    assert issubclass(kind, Params)
    # A dataclass with no docstring is given its own signature as one.
    text = inspect.cleandoc(kind.__doc__ or "")
    if text.startswith(f"{kind.__name__}("):
        text = ""
    if issubclass(kind, Layout):
        text = f"Layout {kind.id}, {kind.name}.\n{text}"
    return [*(_comment(text) if text else []), *_struct(kind)]


def _tuned_condition(folder: str) -> str | None:
    """Under which a build holds the kernels of a tuned folder; None for one that all builds hold."""
    tuned = [isa for isa in INSTRUCTION_SETS.values() if isa.tuned and isa.tuned.folder == folder]
    if not tuned:
        return None
    names = [isa.name.upper() for isa in tuned if not isa.plain_c]
    return " || ".join(f"defined(MPK_ON_{name})" for name in [*names, "ANY"])


def _params_header(module: ModuleType) -> str:
    folder = _folder(module.__name__)
    classes = [each for each in vars(module).values() if inspect.isclass(each) and issubclass(each, Params | Enum)]
    own = [kind for kind in classes if kind.__module__ == module.__name__]
    used = {_element_type(field) for kind in own if issubclass(kind, Params) for field in fields(kind)}
    other_modules = {kind.__module__ for kind in classes if kind in used} - {module.__name__}
    guard = f"MPK_{folder.upper()}_PARAMS_H"
    lines = [
        f"/* Generated from packager/plan/layouts/{folder}.py by tools/generate_layouts.py. */",
        *_comment(inspect.cleandoc(module.__doc__ or "")),
        f"#ifndef {guard}",
        f"#define {guard}",
        "",
        '#include "../config.h"' if module is shared else '#include "../../config.h"',
        *(f'#include "../{_header_path(name)}"' for name in sorted(other_modules)),
        "",
    ]
    condition = _tuned_condition(folder)
    if condition:
        lines += [f"#if {condition}", f"#define MPK_HAS_{folder.upper()}_LAYOUTS 1", "#endif", ""]
    for kind in own:
        lines += [*_definition(kind), ""]
    return "\n".join([*lines, "#endif", ""])


def _layout_list() -> str:
    lines = [
        "/* Generated from packager/plan/layouts/ by tools/generate_layouts.py. */",
        "/* Every layout that this core's images may use. Whoever includes this file defines MPK_LAYOUT(id, name). */",
    ]
    for module in FOLDERS:
        own = [layout for layout in LAYOUTS if layout.__module__ == module.__name__]
        entries = [f"MPK_LAYOUT({layout.id}, {layout.name})" for layout in own]
        condition = _tuned_condition(_folder(module.__name__))
        lines += ["", f"/* {_header_path(module.__name__)} */"]
        lines += [f"#if {condition}", *entries, "#endif"] if condition else entries
    return "\n".join([*lines, ""])


def _check_ids() -> None:
    free = sorted(set(range(1, 128)) - {layout.id for layout in LAYOUTS})
    for first, second in pairwise(LAYOUTS):  # they are sorted by id
        assert first.id != second.id, f"{first.name} and {second.name} share the id {first.id}. These are free: {free}"


def generated_files() -> dict[Path, str]:
    _check_ids()
    texts = {KERNELS / _header_path(module.__name__): _params_header(module) for module in (shared, *FOLDERS)}
    return texts | {KERNELS / "layouts.h": _layout_list()}


if __name__ == "__main__":
    write_files(generated_files())
