"""The shell, on a pseudo-terminal."""

import os
import pty
import select
import signal
import termios
import time

import pytest

from harness.command import BINARY

PROMPT = "cowl (default)> "
UP, CTRL_A, CTRL_C, CTRL_D = "\x1b[A", "\x01", "\x03", "\x04"


class Shell:
    def __init__(self, home):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            words = [BINARY, "sql", "--warehouse", home / "warehouse", "--format", "jsonl"]
            os.execve(BINARY, words, os.environ | {"HOME": str(home), "TERM": "xterm"})
        self.unread = b""
        self.await_prompt()

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + 60
        while text.encode() not in self.unread:
            assert time.monotonic() < deadline, f"no {text!r} in {self.unread!r}"
            if select.select([self.terminal], [], [], 1)[0]:
                self.unread += os.read(self.terminal, 4096)
        self.unread = self.unread.partition(text.encode())[2]

    def await_prompt(self):
        """libedit prints it before it sets the terminal up, and keys in between mean something else."""
        self.expect(PROMPT)
        while termios.tcgetattr(self.terminal)[3] & termios.ICANON:
            time.sleep(0.01)

    def run(self, keys, printed):
        self.type(keys)
        self.expect(printed)
        self.await_prompt()

    def leave(self):
        self.type(CTRL_D)
        status = os.waitpid(self.pid, 0)[1]
        os.close(self.terminal)
        self.pid = None
        return os.waitstatus_to_exitcode(status)


@pytest.fixture
def shells(tmp_path):
    started = []
    yield lambda: started.append(Shell(tmp_path)) or started[-1]
    for shell in started:
        if shell.pid:
            os.kill(shell.pid, signal.SIGKILL)
            os.waitpid(shell.pid, 0)


def test_a_statement_of_several_lines_is_edited_and_recalled_as_one(shells):
    shell = shells()
    shell.run("select 'é;\n' || 1\nas v;\n", '{"v":"é;\\n1"}')
    shell.run("select nothing;\n", "there is no column")
    assert shell.leave() == 0
    shells().run(f"{UP}{UP}{CTRL_A}describe \n", '{"col_name":"v"')


def test_tab_completes_keywords_tables_and_columns(shells, sql):
    sql("create table kettles (litres int) using hudi; insert into kettles values (2)")
    shells().run("sele\t * from kett\t wher\t litr\t = 2;\n", '"litres":2}')


def test_ctrl_c_discards_the_entry_or_cancels_the_statement(shells):
    shell = shells()
    shell.type("select 'unfinished")
    shell.expect("unfinished")
    # A signal that comes between two reads of the terminal interrupts neither.
    time.sleep(0.2)
    shell.run(CTRL_C, "\n")
    shell.type("select 1 as started; select max(hash(id)) from range(1000000000000);\n")
    shell.expect('{"started":1}')
    # The words depend on whether the signal meets the statement or the output of the one before.
    shell.run(CTRL_C, "cowl: ")
    shell.run("select 2 as n;\n", '{"n":2}')
    assert shell.leave() == 0
