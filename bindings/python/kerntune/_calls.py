"""Writes the C that calls a user's function. The compiler sees both, so it converts each scalar to its parameter's type."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import UsageError

_SCALARS = {"b": "long long", "i": "long long", "u": "unsigned long long", "f": "double"}
#: The element types that a parameter's spelling leaves no doubt about.
_ELEMENTS = {
    "float": "float32",
    "double": "float64",
    "_Float16": "float16",
    "int": "int32",
    "unsigned": "uint32",
    "unsigned int": "uint32",
    "short": "int16",
    "long long": "int64",
    **{f"{name}_t": name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}

# The result is a kind, as `_driver.py` numbers them, and eight bytes. Storing it also keeps a pure function's work alive.
_IN_C = """
#define KERNTUNE_CALL {call}
__attribute__((visibility("default"))) void kerntune_call(void **kerntune_at, void *kerntune_out);
void kerntune_call(void **kerntune_at, void *kerntune_out) {{
    (void)kerntune_at;
    __extension__ __auto_type kerntune_got = __builtin_choose_expr(
        __builtin_types_compatible_p(__typeof__(KERNTUNE_CALL), void), (KERNTUNE_CALL, (void *)0), KERNTUNE_CALL);
    long long kerntune_kind = __extension__ _Generic(kerntune_got,
        _Bool: 1, short: 1, int: 1, long: 1, long long: 1, unsigned: 1, unsigned long: 2, unsigned long long: 2,
        float: 3, double: 4, default: 0);
    long long kerntune_whole = __extension__ _Generic(kerntune_got,
        _Bool: kerntune_got, short: kerntune_got, int: kerntune_got, unsigned: kerntune_got, default: 0);
    __asm__ __volatile__("" : : "r"(&kerntune_got) : "memory");
    __builtin_memcpy(kerntune_out, &kerntune_kind, 8);
    __builtin_memcpy((char *)kerntune_out + 8, &kerntune_whole, 8);
    if (kerntune_kind > 2 || sizeof kerntune_got == 8)
        __builtin_memcpy((char *)kerntune_out + 8, &kerntune_got, sizeof kerntune_got < 8 ? sizeof kerntune_got : 8);
}}
"""
# A call that returns nothing meets the built-in comma, and any other meets ours.
_IN_CPP = """
#include <type_traits>
namespace {{
struct KerntunePointer {{
    void *to;
    template <class T> operator T *() const {{ return (T *)to; }}
}};
struct KerntuneResult {{ long long *words; }};
template <class T> void operator,(const T &got, KerntuneResult result) {{
    __asm__ __volatile__("" : : "r"(&got) : "memory");
    result.words[0] = std::is_same<T, float>::value ? 3 : std::is_same<T, double>::value ? 4 : std::is_signed<T>::value ? 1 : 2;
    result.words[1] = 0;
    if (!std::is_arithmetic<T>::value || sizeof got > 8) result.words[0] = 0;
    __builtin_memcpy(&result.words[1], &got, sizeof got < 8 ? sizeof got : 8);
    const int spare = sizeof got < 8 ? 64 - 8 * sizeof got : 0;
    if (result.words[0] == 1) result.words[1] = (long long)((unsigned long long)result.words[1] << spare) >> spare;
}}
}}
extern "C" __attribute__((visibility("default"))) void kerntune_call(void **kerntune_at, void *kerntune_out) {{
    (void)kerntune_at;
    *(long long *)kerntune_out = 0;
    (void)({call}, KerntuneResult{{(long long *)kerntune_out}});
}}
"""


class Call:
    """A call of `function`, and the arrays that it reads its arguments from."""

    def __init__(self, source: str, function: str, args: Sequence[Any], language: str) -> None:
        if not isinstance(args, tuple | list):
            raise UsageError(f"args is a list of NumPy arrays and numbers, and not {type(args).__name__}")
        self._source, self._function, self._language = source, function, language
        #: An array that is given twice is one array, under its first name.
        self.arrays: dict[str, np.ndarray] = {}
        self.names: list[str] = []
        self._words = []
        first: dict[int, str] = {}
        for place, value in enumerate(args):
            name = f"args[{place}]"
            name = first.setdefault(id(value), name) if isinstance(value, np.ndarray) else name
            self.arrays.setdefault(name, _in_memory(name, value))
            self.names.append(name)
            at = f"kerntune_at[{list(self.arrays).index(name)}]"
            if isinstance(value, np.ndarray):
                self._words.append(at if language == "c" else f"KerntunePointer{{{at}}}")
            else:
                self._words.append(f"*({_SCALARS[self.arrays[name].dtype.kind]} *){at}")
        _check_parameters(source, function, args)

    def text(self, macros: Mapping[str, str]) -> str:
        """The source between its macros and the call. Messages have the line numbers of the user's text."""
        defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        # A template's arguments may be knobs, and a knob's name may be any word of the call.
        function = re.sub(r"\w+", lambda word: macros.get(word[0], word[0]), self._function)
        undefines = "".join(f"#undef {name}\n" for name in macros)
        call = (_IN_C if self._language == "c" else _IN_CPP).format(call=f"{function}({', '.join(self._words)})")
        return f'{defines}#line 1 "source"\n{self._source}\n\n{undefines}#line 1 "the call"{call}'


def _in_memory(name: str, value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return np.require(np.asarray(value), value.dtype.newbyteorder("="), ["C", "A"])
    scalar = np.asarray(value) if isinstance(value, int | float | np.generic) else None
    if scalar is None or scalar.dtype.kind not in _SCALARS:
        raise UsageError(f"{name} is a {type(value).__name__}; give a NumPy array of numbers, or one real number")
    return scalar.astype({"u": np.uint64, "f": np.float64}.get(scalar.dtype.kind, np.int64))


def _check_parameters(source: str, function: str, args: Sequence[Any]) -> None:
    """Refuses an argument that the function would misread, where it has one plain definition."""
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", source, flags=re.DOTALL)
    found = re.findall(rf"\b{re.escape(function)}\s*\(([^()<>#=]*)\)\s*\{{", code)
    parameters = [" ".join(parameter.split()) for parameter in found[0].split(",")] if len(found) == 1 else []
    if len(parameters) != len(args):
        return
    for place, (parameter, value) in enumerate(zip(parameters, args, strict=True)):
        words = [
            word for word in re.findall(r"\w+", parameter.partition("[")[0])[:-1] if not re.search("const|restrict|std$", word)
        ]
        element, is_pointer = _ELEMENTS.get(" ".join(words)), "*" in parameter or "[" in parameter
        if not isinstance(value, np.ndarray):
            fits = not is_pointer and not (element and "int" in element and isinstance(value, float | np.floating))
        else:
            # A complex or a structured array may be read as its parts, and any array as bytes.
            is_plain = value.dtype.kind in "iuf" and element not in ("int8", "uint8")
            fits = not element or is_pointer and (not is_plain or element.lstrip("u") == value.dtype.name.lstrip("u"))
        if not fits:
            given = f"an array of {value.dtype.name}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
            raise UsageError(f"args[{place}] is {given}, and {function} takes `{parameter}`")
