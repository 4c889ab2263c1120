"""Tunes a function in C or C++ text."""

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _flags
from ._builds import Compiler, Job
from ._calls import Call
from ._command import Texts
from ._driver import Driver
from ._errors import Failure, UsageError
from ._measurer import Hooks, Measurer
from ._result import Result
from ._rule import Knobs, Rule, Where
from ._snapshot import snapshot
from ._standard import Outcome, Standard

_LANGUAGES = {"c": "c", "c++": "c++", "cpp": "c++", "cxx": "c++"}
_SIGNS_OF_CPP = re.compile(r'\btemplate\s*<|\bextern\s*"C"|\bnamespace\s+\w|\bconstexpr\b|\w::\w|#\s*include\s*<\w+>')
#: By default no more builds run at once, as the search learns nothing within a batch.
_MOST_JOBS = 8


def tune_source(
    workload: str,
    source: str | os.PathLike[str],
    function: str,
    knobs: Knobs,
    *,
    args: Sequence[Any],
    answer: Sequence[Any] | None = None,
    where: Where = (),
    compiler: str | os.PathLike[str] | None = None,
    flags: str | Sequence[str] = "-march=native",
    language: str | None = None,
    jobs: int | None = None,
    check: bool = True,
    metrics: Hooks | None = None,
    **tuning: Any,
) -> Result:
    """Compiles C or C++ with each knob as a macro, times `function` on `args`, and stores the best schedule.

        kerntune.tune_source("scale n=4096", source, "scale", {"UNROLL": [1, 2, 4]}, args=[x, 4096], answer=[2 * x, None])

    The source needs no `main`, timer or printing. It runs in another process, so a crash or a hang costs one trial.

    Args:
        source: The text, or a `pathlib.Path` to it.
        args: NumPy arrays, which arrive as pointers to copies in C's order, and numbers.
        answer: Each argument's right value after the call, or None for one that is not checked. Without it, schedules are
            held against the default. `tolerance=` and `atol=` say how closely.
        compiler: By default `$CC` or `cc`, and for C++ `$CXX` or `c++`.
        flags: For the compiler, after `-O3`.
        language: "c" or "c++". By default it goes by the file's name, or else by the text.
        jobs: How many schedules are built at once. By default one for each core, up to 8.
        tuning: The flags of `kerntune tune`. `where`, `check` and `metrics` are as for `tune_function`.
    """
    if os.name != "posix":
        raise UsageError("tune_source needs Linux or macOS; elsewhere, give `tune` a build= and a run= command")
    words = ["-O3", *(shlex.split(flags) if isinstance(flags, str) else map(os.fspath, flags))]
    path = None if isinstance(source, str) and not re.fullmatch(r"[^\n(]+\.(c|cc|cpp|cxx|h|hpp)", source) else Path(source)
    text = str(source) if path is None else _read(path)
    words += [f"-I{path.parent}"] if path else []
    language = _language(language, text, path)
    variable, default = ("CC", "cc") if language == "c" else ("CXX", "c++")
    command = (
        [os.fspath(compiler)]
        if compiler and os.path.isfile(compiler)
        else shlex.split(str(compiler or os.getenv(variable) or default))
    )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= 1024):
        raise UsageError(f"jobs must be a whole number from 1 to 1024, not {jobs!r}")

    call = Call(text.removeprefix("\ufeff"), function, args, language)
    measurer = Source(Rule(workload, knobs, where), tuning, metrics, check, Compiler(command, language), words, call, answer)
    measurer.jobs = jobs or min(cores, _MOST_JOBS)
    return measurer.run([str(path)] if path else [])


def _read(path: Path) -> str:
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    return contents.decode("utf-16" if contents[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", errors="surrogateescape")


def _language(given: str | None, text: str, path: Path | None) -> str:
    if given is not None:
        if given.lower() not in _LANGUAGES:
            raise UsageError(f"the language is c or c++, not {given!r}; tune_function takes any other")
        return _LANGUAGES[given.lower()]
    if path and path.suffix != ".h":
        return "c" if path.suffix == ".c" else "c++"
    return "c++" if _SIGNS_OF_CPP.search(re.sub(r"//[^\n]*|/\*.*?\*/", " ", text, flags=re.DOTALL)) else "c"


class Source(Measurer):
    def __init__(
        self,
        rule: Rule,
        tuning: dict[str, Any],
        metrics: Hooks | None,
        check: bool,
        compiler: Compiler,
        flags: list[str],
        call: Call,
        answer: Sequence[Any] | None,
    ) -> None:
        super().__init__(rule, tuning, metrics, check)
        self._compiler, self._flags, self._call = compiler, flags, call
        self._answers = _answers(call, answer)
        self._libraries: dict[Texts, Path] = {}
        self._driver: Driver | None = None

    def run(self, files: list[str]) -> Result:
        code = repr([self._call.text({}), self._flags, self._compiler.version])
        right = repr([(name, hashlib.sha256(array.tobytes()).hexdigest()) for name, array in self._answers.items()])
        try:
            return self.tune(code, right, [*files, *self._compiler.files(self._job(self.rule.default))])
        finally:
            if self._driver:
                self._driver.stop()

    def _job(self, schedule: Texts) -> Job:
        # `#if` knows no `true` in C.
        macros = {
            name: {"true": "1", "false": "0"}.get(text, text) for name, text in zip(self.rule.values, schedule, strict=True)
        }
        return Job(self._call.text(macros), ["-shared", "-fPIC", "-fvisibility=hidden", *self._flags, "-lm"])

    def open(self, limit: float) -> None:
        # A sanitizer's run-time library must be in the program itself.
        flags = ["-O1", *(flag for flag in self._flags if flag.startswith("-fsanitize=")), "-ldl"]
        (program,) = self._compiler.build([Job(Path(__file__).with_name("driver.c").read_text(), flags)], limit)
        if isinstance(program, Failure):
            raise program if program.cause == "Timeout" else UsageError(f"the compiler doesn't work: {program}")
        self._driver = self._driver or Driver(program, self._call.arrays)
        right = Outcome(None, snapshot(self._answers)) if self._answers else None
        self.standard = Standard(self.tolerance, snapshot(self._call.arrays), right, "answer")

    def build(self, schedules: list[Texts], limit: float) -> dict[int, Failure]:
        built = self._compiler.build([self._job(schedule) for schedule in schedules], limit)
        self._libraries.update(
            (schedule, path) for schedule, path in zip(schedules, built, strict=True) if isinstance(path, Path)
        )
        return {place: failure for place, failure in enumerate(built) if isinstance(failure, Failure)}

    def outcome(self, schedule: Texts, limit: float) -> Outcome:
        assert self._driver
        returned, changed = self._driver.outcome(self._libraries[schedule], limit)
        return Outcome(snapshot(returned), snapshot(changed))

    def sample(self, schedule: Texts, limit: float) -> tuple[float, Any, dict[str, float], str]:
        assert self._driver
        library = self._libraries[schedule]
        time_us, returned = self._driver.sample(library, limit)
        metrics: dict[str, float] = {"exe_bytes": library.stat().st_size} if "exe_bytes" in self.needed else {}
        return time_us, returned, metrics, "clock"


def _answers(call: Call, answer: Sequence[Any] | None) -> dict[str, np.ndarray]:
    if answer is not None and (not isinstance(answer, tuple | list) or len(answer) != len(call.names)):
        raise UsageError(f"answer is a list with a value or None for each of the {len(call.names)} arguments")
    answers = {}
    for name, value in zip(call.names, _flags.listed(answer), strict=False):
        if value is not None:
            array, argument = np.asarray(value), call.arrays[name]
            if array.size != argument.size or (array.shape != argument.shape and min(array.ndim, argument.ndim) > 1):
                raise UsageError(f"{name} has the shape {argument.shape}, and its answer {array.shape}")
            answers[name] = array.reshape(argument.shape)
    return answers
