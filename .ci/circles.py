"""Fails if files of one crate import each other in a circle. Usage: circles.py CRATE_FOLDER..."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]
NOT_CODE = re.compile(r'//[^\n]*|r(#+)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
USE = re.compile(r"(pub(?:\([^)]*\))?\s+)?\buse\s+([^;]+);")
PATH = re.compile(r"(?<![:\w])\w+(?:::\w+)+")


def leaves(tree: str) -> Iterator[tuple[Module, str]]:
    """Each path of a `use` tree, and the name that it binds."""
    prefixes: list[list[str]] = [[]]
    path: list[str] = []
    alias = ""
    for token in [*re.findall(r"as\s+\w+|\w+|[{},*]", tree), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
            path = []
        elif token in ",}":
            if path:
                whole = prefixes[-1] + ([] if path == ["self"] else path)
                yield tuple(whole), alias or whole[-1]
            path, alias = [], ""
            if token == "}":
                prefixes.pop()
        elif token.split()[0] == "as":
            alias = token.split()[-1]
        else:
            path.append(token)


class Crate:
    def __init__(self, folder: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.names: dict[Module, dict[str, Module]] = {}
        self.paths: dict[Module, list[Module]] = {}
        for file in sorted((folder / "src").rglob("*.rs")):
            parts = file.relative_to(folder / "src").with_suffix("").parts
            if "tests" in parts or parts == ("main",):
                continue
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            code = re.split(r"#\[cfg\(.*test.*\)\]\nmod \w+ \{", NOT_CODE.sub("", file.read_text()))[0]
            body = re.sub(r"pub\(in [\w:]+\)", "", USE.sub("", code))
            uses = [(bool(public), *leaf) for public, tree in USE.findall(code) for leaf in leaves(tree)]
            self.files[module] = file
            self.names[module] = {name: path for _, path, name in uses}
            # To pass a name on is not to depend on it.
            used = [path for public, path, name in uses if not public or name in re.findall(r"\w+", body)]
            self.paths[module] = used + [tuple(path.split("::")) for path in PATH.findall(body)]

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `module`, or None for another crate's."""
        for depth, name in enumerate(path):
            if name in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[name]
            elif (*module, name) in self.files:
                module = (*module, name)
            elif (imported := self.names[module].get(name)) and imported[0] != name:
                return self.home(module, imported + path[depth + 1 :])
            else:
                return module if depth else None
        return module

    def circles(self) -> set[frozenset[Module]]:
        reach = {m: {home for path in paths if (home := self.home(m, path)) is not None} for m, paths in self.paths.items()}
        for middle, onward in reach.items():
            for reached in reach.values():
                if middle in reached:
                    reached |= onward
        circles = {frozenset(other for other in reached if m in reach[other]) for m, reached in reach.items()}
        return {circle for circle in circles if len(circle) > 1}


def main() -> None:
    found = False
    for folder in sys.argv[1:]:
        crate = Crate(Path(folder))
        for circle in crate.circles():
            found = True
            print(f"a circle of {len(circle)} files:", *sorted(str(crate.files[module]) for module in circle))
    sys.exit(found)


if __name__ == "__main__":
    main()
