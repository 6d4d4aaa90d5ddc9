"""Starts the command so that a test can pause or kill it on its way."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import Row
from harness.command import BINARY


def launch(
    *args: object, rows: list[Row], prepare: Callable[[], object] | None = None
) -> subprocess.Popen[bytes]:
    """A write of `rows`. `prepare` runs in the new process."""
    with tempfile.TemporaryFile("w+") as source:
        source.writelines(json.dumps(row) + "\n" for row in rows)
        source.seek(0)
        words = [str(BINARY), *map(str, args), "-"]
        return subprocess.Popen(
            words, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=prepare
        )


@contextmanager
def paused_when(
    condition: Callable[[], object], *args: object, rows: list[Row]
) -> Iterator[subprocess.Popen[bytes]]:
    """A write that is stopped at a moment when `condition` holds, and goes on at the end of the block.

    One that slips through is started again, so it must be safe to repeat.
    """
    for _ in range(200):
        with launch(*args, rows=rows) as process:
            try:
                while process.poll() is None:
                    process.send_signal(signal.SIGSTOP)
                    if process.returncode is not None:
                        break
                    seen = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                    if seen and seen.si_code == os.CLD_STOPPED and condition():
                        yield process
                        return
                    process.send_signal(signal.SIGCONT)
                    time.sleep(0.0002)
            finally:
                process.send_signal(signal.SIGCONT)
    raise AssertionError("the write never stopped where it should")
