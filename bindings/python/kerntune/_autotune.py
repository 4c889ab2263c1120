"""The decorator."""

import functools
import inspect
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeVar, cast

from . import _flags, _native
from ._errors import UsageError
from ._function import Function
from ._result import Result
from ._rule import Knobs, Rule, Where

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Tuned(Protocol[T_co]):
    """A function whose knobs may be left out."""

    #: Each workload so far, and how it got its schedule.
    results: dict[str, Result]

    def __call__(self, *args: Any, **kwargs: Any) -> T_co: ...


def autotune(
    knobs: Knobs, *, key: Callable[..., Mapping[str, Any]], where: Where = (), name: str | None = None, **flags: Any
) -> Callable[[Callable[..., T]], Tuned[T]]:
    """Gives each call of a function the best schedule for its arguments, as keywords.

        @kerntune.autotune({"tile": [8, 16, 32]}, key=lambda image: {"shape": image.shape})
        def blur(image, tile): ...

    The first call with new keys takes the database's schedule, or else tunes on copies of its arguments. Later calls cost
    one dictionary lookup. A call that gives a knob as a keyword overrides it. `blur.results` maps each workload so far to
    its `Result`.

    Args:
        key: `key(*args)` gives the workload's keys: all that the best schedule depends on.
        name: The workload's rule, by default the function's name.
        flags: Those of `tune_function`.
    """
    if not callable(key):
        raise UsageError("key is a function of the arguments that gives a dict, such as lambda x: {'n': len(x)}")
    if isinstance(knobs, Mapping):
        # An iterator would be empty for the second workload.
        knobs = {knob: list(values) if _is_iterator(values) else values for knob, values in knobs.items()}
    conditions = _flags.listed(where)

    def decorate(function: Callable[..., T]) -> Tuned[T]:
        rule = name or _rule_name(function)
        calls: dict[tuple[Any, ...], Callable[..., T]] = {}
        results: dict[str, Result] = {}
        tuning = threading.RLock()
        keys_of = _with_keywords(key, function)

        def first_call(keys: Mapping[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., T]:
            line = _line(rule, keys)
            with tuning:
                if line not in results:
                    if all(knob in kwargs for knob in knobs):
                        return function
                    others = {keyword: value for keyword, value in kwargs.items() if keyword not in knobs}
                    results[line] = Function(Rule(line, knobs, conditions), function, args, others, **flags).run(reuse=True)
            call = calls[tuple(keys.items())] = functools.partial(function, **results[line].schedule)
            return call

        @functools.wraps(function, updated=())
        def tuned(*args: Any, **kwargs: Any) -> T:
            keys = keys_of(args, kwargs) if kwargs else key(*args)
            try:
                call = calls[tuple(keys.items())]
            except (KeyError, TypeError, AttributeError):
                call = None
            return (call or first_call(_checked(keys), args, kwargs))(*args, **kwargs)

        vars(tuned)["results"] = results
        return cast(Tuned[T], tuned)

    return decorate


def _is_iterator(values: Any) -> bool:
    return isinstance(values, Iterable) and iter(values) is values


def _rule_name(function: Callable[..., Any]) -> str:
    name = re.sub(r"[^a-z0-9_]", "_", getattr(function, "__name__", type(function).__name__).lower())
    return f"py_{name}" if _native.is_builtin_rule(name) else name


def _checked(keys: Any) -> Mapping[str, Any]:
    if not isinstance(keys, Mapping):
        raise UsageError(f"key must give a dict, such as {{'n': 512}}, and it gave {keys!r:.80}")
    return {name: tuple(value) if isinstance(value, list) else value for name, value in keys.items()}


def _line(rule: str, keys: Mapping[str, Any]) -> str:
    words = [rule]
    for name, value in sorted(keys.items()):
        text = _flags.text(value)
        if " at 0x" in text or (
            hasattr(value, "__array__") and getattr(value, "shape", None) != () and not isinstance(value, type)
        ):
            raise UsageError(f"the key `{name}` is a {type(value).__name__}; give what matters of it, such as its shape")
        # These would end the value, or make it a range.
        words.append(name + "=" + (re.sub(r"[\s=%]|\.(?=\.)", lambda found: f"%{ord(found[0]):02X}", text) or "%"))
    return " ".join(words)


def _with_keywords(key: Callable[..., Any], function: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
    """Calls `key` for a call that has keywords. Its parameters stand for the function's first, whatever their names."""
    try:
        theirs = list(inspect.signature(function).parameters)
        ours = list(inspect.signature(key).parameters.values())
    except ValueError:
        return lambda args, kwargs: key(*args, **kwargs)
    positional = [own.name for own in ours if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
    renamed = {**dict(zip(theirs, positional, strict=False)), **{own.name: own.name for own in ours}}
    if any(own.kind is own.VAR_KEYWORD for own in ours):
        return lambda args, kwargs: key(*args, **{renamed.get(name, name): value for name, value in kwargs.items()})
    return lambda args, kwargs: key(*args, **{renamed[name]: value for name, value in kwargs.items() if name in renamed})
