"""`lawsmith chat` in a real terminal."""

import io
import os
import re
import select
import subprocess
import sys
import threading
from contextlib import contextmanager

import pandas as pd
import pytest
from streaming import create_tool_call

from lawsmith.chat import Thread
from lawsmith.chat.thread import list_thread_directories
from lawsmith.cli import main

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
TIMEOUT_SECONDS = 300  # without output

# Makes the pseudo-terminal the controlling terminal, so that Ctrl-C sends SIGINT.
LAUNCH_SCRIPT = (
    "import fcntl, signal, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0);"
    "signal.signal(signal.SIGINT, signal.default_int_handler); from lawsmith.cli import program; sys.exit(program())"
)


class Terminal:
    def __init__(self, master_fd):
        self.master_fd, self.output, self.offset = master_fd, b"", 0

    def send_keys(self, keys):
        os.write(self.master_fd, keys.encode())

    def expect_text(self, text):
        """Wait for `text`, and return the output between the previous match and this one."""
        while True:
            shown = re.sub(r"\x1b\[[\d;?]*\w", "", self.output.decode(errors="ignore"))
            if (index := shown.find(text, self.offset)) >= 0:
                skipped, self.offset = shown[self.offset : index], index + len(text)
                return skipped
            assert select.select([self.master_fd], [], [], TIMEOUT_SECONDS)[0], shown
            try:
                self.output += os.read(self.master_fd, 65536)
            except OSError:
                pytest.fail(f"It ended without showing {text!r}:\n{shown}")


@contextmanager
def open_terminal(*arguments):
    if os.name == "nt":
        pytest.skip("needs a POSIX terminal")
    master_fd, slave_fd = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "PROMPT_TOOLKIT_NO_CPR": "1"}
    command = [sys.executable, "-c", LAUNCH_SCRIPT, "chat", *arguments]
    process = subprocess.Popen(
        command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, env=environment, start_new_session=True
    )
    os.close(slave_fd)
    try:
        yield Terminal(master_fd)
        assert process.wait(TIMEOUT_SECONDS) == 0
    finally:
        process.kill()
        process.wait()
        os.close(master_fd)


def test_a_conversation_streams_survives_ctrl_c_and_resumes(server, hard, capsys):
    pd.DataFrame(hard).to_csv("hard.csv", index=False)
    seen, never = threading.Event(), threading.Event()
    server.replies += [
        ["First [bold]a*b*c\x1b]0;title\x07,", seen, " then the rest."],
        [create_tool_call("discover_equation", table="hard", target="y"), create_tool_call("describe_table")],
        ["A long story", never],
        ["Welcome back."],
    ]
    with open_terminal("hard.csv", "--time", "600", "--jobs", "1", *server.options) as screen:
        screen.expect_text("hard: 200 rows of x, t, p, y")
        screen.expect_text("you>")
        screen.send_keys("Hello\r")
        screen.expect_text("First [bold]a*b*c")  # while the server still holds the rest
        seen.set()
        screen.expect_text("then the rest.")
        assert b"\x1b]0;" not in screen.output

        screen.expect_text("you>")
        screen.send_keys("Find the law\r")
        screen.expect_text('> discover_equation table="hard" target="y"')
        screen.expect_text("of 600 s")
        screen.send_keys(CTRL_C)
        screen.expect_text("result-1: y = ")
        screen.expect_text("it was interrupted")
        assert "describe_table" not in screen.expect_text("Stopped.")

        screen.expect_text("you>")
        screen.send_keys("Tell me more\r")
        screen.expect_text("A long story")
        screen.send_keys(CTRL_C)
        screen.expect_text("Stopped.")
        screen.expect_text("you>")
        screen.send_keys(f"a slip{CTRL_C}")
        screen.expect_text("a slip")
        screen.send_keys("/quit\r")
        screen.expect_text("--resume chats/hard-1")
    never.set()

    os.remove("hard.csv")
    with open_terminal("--resume", *server.options) as screen:
        screen.expect_text("you> Find the law")
        screen.expect_text("result-1: y = ")
        screen.expect_text("A long story")
        screen.expect_text("you>")
        screen.send_keys(UP)
        screen.expect_text("Tell me more")
        screen.send_keys("\r")
        screen.expect_text("Welcome back.")
        screen.expect_text("you>")
        screen.send_keys("/pl\t")
        screen.expect_text("ot")
        screen.send_keys("\r")
        screen.expect_text("The plot is in chats/hard-1/plot-1.png")
        screen.expect_text("you>")
        screen.send_keys(CTRL_D)
        screen.expect_text("--resume")
    _, first, *_, last = server.requests[-1]["messages"]
    assert "result-1, on 'hard'" in last["content"]
    assert first["content"] == "Hello"

    assert main(["chat", "--list"]) == 0
    assert "chats/hard-1 'Hello'" in capsys.readouterr().out


def test_markdown_and_latex_are_rendered(server, monkeypatch, capsys):
    answer = "**Good**: a*x*b, $v = \\frac{V_{max} S}{K + S}$\n\n- one&#27;[2J\n\n$$e^{-kt} \\sqrt{\\alpha}$$"
    server.replies += [[answer]]
    monkeypatch.setattr(sys, "stdin", io.StringIO("Which law?\n"))
    assert main(["chat", "enzyme.csv", *server.options]) == 0
    out = capsys.readouterr().out
    assert "Good: a*x*b, v = ((V_max S)/(K + S))\n" in out and "• one" in out and "\x1b" not in out
    assert "e^(\N{MINUS SIGN} kt) sqrt(\N{GREEK SMALL LETTER ALPHA})" in out


def test_messages_can_be_piped_in(server, monkeypatch, capsys, tmp_path):
    (tmp_path / "typed").write_text("/describe\nThanks\n")
    server.replies += [["You are welcome."]]
    with (tmp_path / "typed").open() as typed:
        monkeypatch.setattr(sys, "stdin", typed)
        assert main(["chat", "enzyme.csv", *server.options, "--model-option", "temperature=0.25"]) == 0
    assert server.requests[0]["temperature"] == 0.25
    out = capsys.readouterr().out
    assert "has 60 rows" in out and "you> Thanks\nYou are welcome.\n" in out
    assert len(Thread.resume(list_thread_directories()[0]).entries) == 4


@pytest.mark.parametrize(
    ("arguments", "expected"), [(["missing.csv"], "Cannot read missing.csv"), (["--resume"], "no thread to resume")]
)
def test_bad_input_is_refused_at_the_start(server, capsys, arguments, expected):
    assert main(["chat", *arguments, *server.options]) == 2
    assert expected in capsys.readouterr().err


def test_with_no_model_it_says_how_to_set_one(capsys):
    assert main(["chat", "enzyme.csv"]) == 2
    assert "--model ollama:" in capsys.readouterr().err
