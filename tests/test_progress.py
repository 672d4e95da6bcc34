import os
import pty
import subprocess
import sys
import time

import pytest

from pdecast import progress
from pdecast.progress import counted, doing, shown


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "LOG_PATIENCE", 0.01)


def wait_for(text, capsys):
    seen, end = "", time.monotonic() + 30
    while text not in seen and time.monotonic() < end:
        time.sleep(0.01)
        seen += capsys.readouterr().err
    return seen


def test_a_short_call_says_nothing(capsys):
    with shown("reading"):
        doing("fitting")
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_the_innermost_work_and_its_count(impatient, capsys):
    with shown("reading"):
        for window in counted("ab", "window"):
            with shown(f"fitting {window}"):
                line = f"window {'ab'.index(window) + 1} of 2, fitting {window}\n"
                assert line in wait_for(line, capsys)
        doing("writing")
        assert " s: writing\n" in wait_for(" s: writing\n", capsys)
    capsys.readouterr()
    time.sleep(0.05)
    assert capsys.readouterr() == ("", "")


def test_what_is_turned_off_silences_the_calls_within_it(impatient, capsys):
    with shown("backtesting", enabled=False), shown("forecasting"):
        time.sleep(0.2)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_shows_the_work_as_plain_text():
    script = (
        "import sys; from pdecast import progress; progress.PATIENCE = 0\n"
        "with progress.shown('testing [bold]u'): sys.stdin.read()"
    )
    screen, its_end = pty.openpty()
    options = {"stdin": subprocess.PIPE, "stderr": its_end, "env": os.environ | {"TERM": "xterm"}}
    with subprocess.Popen([sys.executable, "-c", script], **options) as child:
        os.close(its_end)
        seen = b""
        while b"s: testing" not in seen or not seen.partition(b"s: testing")[2][8:]:
            seen += os.read(screen, 1024)
        child.stdin.close()
    os.close(screen)
    assert b"s: testing [bold]u" in seen
