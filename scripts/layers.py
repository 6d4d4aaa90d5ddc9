"""Checks the direction of the C++ includes.

usage: layers.py [CHECKOUT]

A folder of src/ includes only itself, the layers before it in src/CMakeLists.txt and the public headers.
Every other folder of the product includes only itself and the public headers.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include"
CLIENTS = ("cli", "examples", "python")
LAYER_LIST = re.compile(r"^set\(\w+_layers\s([^)]*)\)", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def permissions(root: Path) -> dict[str, set[str]]:
    """For each part of the product, the parts that it may include."""
    names = " ".join(LAYER_LIST.findall((root / "src/CMakeLists.txt").read_text())).split()
    layers = [f"src/{name}" for name in names]
    allowed = {part: {part, PUBLIC} for part in (PUBLIC, *CLIENTS)}
    return allowed | {layer: {PUBLIC, *layers[: place + 1]} for place, layer in enumerate(layers)}


def part_of(root: Path, file: Path) -> str:
    steps = file.relative_to(root).parts
    return "/".join(steps[: 2 if steps[0] == "src" else 1])


def includes(root: Path, file: Path) -> Iterator[tuple[int, Path]]:
    """The checkout's own files that `file` includes, with the number of each line."""
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        if found := INCLUDE.match(line):
            places = ((folder / found[1]).resolve() for folder in (file.parent, root / PUBLIC, root / "src"))
            header = next((place for place in places if place.is_file()), None)
            if header and header.is_relative_to(root):
                yield number, header


def violations(root: Path) -> Iterator[str]:
    allowed = permissions(root)
    files = (file for top in ("src", PUBLIC, *CLIENTS) for file in sorted((root / top).rglob("*")))
    for file in (file for file in files if file.suffix in (".h", ".cc")):
        name, part = file.relative_to(root), part_of(root, file)
        if part not in allowed:
            yield f"{name}: {part} is not among the layers in src/CMakeLists.txt"
            continue
        for number, header in includes(root, file):
            if part_of(root, header) not in allowed[part]:
                yield f"{name}:{number}: {part} may not include {header.relative_to(root)}"


def main() -> int:
    root = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    found = list(violations(root))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
