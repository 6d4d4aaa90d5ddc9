"""What a suite needs: a timed `cowl`, checks, and tables of results."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cowl"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: int
    output: str
    cpu_seconds: float
    messages: str


@dataclass
class Bench:
    work: Path  # The suite's own folder, which is kept between runs of one size.
    rows: int
    binary: Path
    engines: list[str]  # Empty means all.
    targets: list[list[str]] = field(default_factory=list)

    def wants(self, engine: str) -> bool:
        return not self.engines or engine in self.engines

    def cowl(self, *words: object, keep_output: bool = True) -> Run:
        """Times a whole process. GNU time reports its peak, since a child of Python starts with Python's."""
        command = [str(CACHE / "env/bin/time"), "-f", "%U %S %M", str(self.binary), *map(str, words)]
        output = subprocess.PIPE if keep_output else subprocess.DEVNULL
        start = time.perf_counter()
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"cowl {' '.join(command[4:])} failed: {done.stderr}")
        user, system, peak = done.stderr.split()[-3:]
        return Run(seconds, int(peak) // 1024, done.stdout or "", float(user) + float(system), done.stderr)

    def median(self, *words: object, expect: str) -> float:
        """The seconds of a short command that changes nothing, and must print `expect`."""
        runs = [self.cowl(*words) for _ in range(9)]
        for run in runs:
            check(f"cowl {' '.join(map(str, words))}", run.output.strip(), expect)
        return statistics.median(run.seconds for run in runs)

    def at_least(self, what: str, measured: float, target: float) -> None:
        self.targets.append(
            [what, f"{measured:,.2f}", f"at least {target:,g}", "yes" if measured >= target else "NO"]
        )

    def at_most(self, what: str, measured: float, target: float) -> None:
        self.targets.append(
            [what, f"{measured:,.2f}", f"at most {target:,g}", "yes" if measured <= target else "NO"]
        )

    def print_targets(self) -> None:
        if self.targets:
            print_table(["Target", "Measured", "Goal", "Met"], self.targets)


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what} gave {found}, not {expected}")


def note(*words: object) -> None:
    """Progress, on standard error so that standard output is the report alone."""
    print(*words, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([f"{c:.3f}" if isinstance(c, float) else str(c) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print(flush=True)
