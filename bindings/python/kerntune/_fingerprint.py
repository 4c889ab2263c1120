"""A digest of a function and of the user's code that it leads to. It reads bytecode, so it needs no source file."""

import dis
import functools
import hashlib
import inspect
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

_LIBRARIES = tuple(
    os.path.join(folder, "") for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
)
_SCALARS = (bool, int, float, complex, str, bytes, type(None), type(...), range, np.generic, np.dtype)
#: Where Numba, JAX, PyTorch, Triton and `functools` keep the function that they wrap.
_WRAPPED = ("py_func", "__wrapped__", "_torchdynamo_orig_callable", "fn", "func", "__func__", "fget")


def fingerprint(*roots: Any, classes: Iterable[type] = ()) -> str:
    """Comments, line numbers and the file's name play no part. Nor do arrays and other data that may change.

    `classes` are those of the arguments, whose methods the roots may call.
    """
    walk = _Walk({_module(inner) for root in roots for inner in list(_layers(root))[-1:]})
    text = repr([[walk.describe(root) for root in roots], [walk.describe(kind) for kind in classes if walk.is_users(kind)]])
    return _digest(text + "".join(sorted(walk.codes)))


def surroundings(function: Any) -> dict[str, Any]:
    """The globals that a function names, and the variables of its closure."""
    if not isinstance(function, types.FunctionType):
        return {}
    found = {
        name: function.__globals__[name] for name in _names(function.__code__, "LOAD_GLOBAL") if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue
    return found


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _names(code: types.CodeType, *operations: str) -> list[str]:
    instructions = (instruction for part in _codes(code) for instruction in dis.get_instructions(part))
    return sorted({instruction.argval for instruction in instructions if instruction.opname in operations})


def _layers(value: Any) -> Iterator[Any]:
    """A callable, the one that it wraps, and so on."""
    seen = set()
    while value is not None and id(value) not in seen:
        yield value
        seen.add(id(value))
        inner = (_attribute(value, name) for name in _WRAPPED)
        value = None if isinstance(value, type | types.ModuleType) else next(filter(callable, inner), None)


def _attribute(value: Any, name: str) -> Any:
    """It runs no `__getattr__`, which in a mock or a lazy module would make things up."""
    return getattr(value, name, None) if inspect.getattr_static(value, name, None) is not None else None


def _module(value: Any) -> str:
    """The name of the module that a function's code is in. A wrapper's `__module__` is that of what it wraps."""
    if isinstance(value, types.FunctionType):
        return str(value.__globals__.get("__name__"))
    return str(value.__name__ if isinstance(value, types.ModuleType) else _attribute(value, "__module__"))


class _Walk:
    def __init__(self, modules: set[str]) -> None:
        #: Those of the roots, which count as the user's even where they are installed.
        self._modules = modules
        self._seen: dict[int, Any] = {}
        self.codes: set[str] = set()

    def is_users(self, value: Any) -> bool:
        name = _module(value)
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
        package = name.partition(".")[0]
        if package == "kerntune" or (package in sys.stdlib_module_names and not file):
            return False
        return name in self._modules or not file.startswith(_LIBRARIES)

    def describe(self, value: Any) -> Any:
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, types.CodeType):
            return self._code(value)
        if id(value) in self._seen:
            return None
        self._seen[id(value)] = value
        if isinstance(value, list | dict):
            return self._table(value.values() if isinstance(value, dict) else value)
        if isinstance(value, type):
            return self._class(value)
        return [self._layer(layer) for layer in _layers(value)]

    def _layer(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType):
            return self._function(value) if self.is_users(value) else value.__qualname__
        if isinstance(value, functools.partial):
            return self.describe((value.args, tuple(value.keywords.items())))
        if isinstance(value, types.MethodType):
            return self.describe(value.__self__)
        if isinstance(value, types.ModuleType | types.BuiltinFunctionType):
            return value.__name__
        # Numba's `parallel=` and `fastmath=`.
        options = _attribute(value, "targetoptions")
        options = sorted((name, repr(sorted(item) if isinstance(item, set) else item)) for name, item in (options or {}).items())
        return [options, self.describe(type(value)) if self.is_users(type(value)) else None]

    def _code(self, code: types.CodeType) -> str:
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        digest = _digest(repr([code.co_code, code.co_names, arguments, self.describe(code.co_consts)]))
        self.codes.add(digest)
        return digest

    def _function(self, function: types.FunctionType) -> Any:
        code = function.__code__
        # What the function itself assigns, such as a count of its calls, is no constant.
        assigned = _names(code, "STORE_GLOBAL", "STORE_DEREF")
        parts = [code, function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
        for name, value in surroundings(function).items():
            if name not in assigned:
                parts.append(value)
            if isinstance(value, types.ModuleType) and self.is_users(value):
                parts += [vars(value).get(attribute) for attribute in _names(code, "LOAD_ATTR", "LOAD_METHOD")]
        return self.describe(tuple(parts))

    def _class(self, kind: type) -> Any:
        own = [base for base in kind.__mro__ if self.is_users(base)]
        members = (member for base in own for name, member in vars(base).items() if callable(member) or not name.startswith("_"))
        return [kind.__qualname__, [self.describe(member) for member in members]]

    def _table(self, items: Any) -> None:
        """A list or a dict may be a table of functions, or a cache that fills with the products of a factory.

        So only the code in it counts, and a factory's is known already.
        """
        for item in list(items):
            for layer in _layers(item) if callable(item) else ():
                if isinstance(layer, types.FunctionType) and self.is_users(layer) and layer.__code__.co_filename != "<string>":
                    self._code(layer.__code__)
