import pytest

from pdecast.cli import app


@pytest.fixture
def pdecast(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        app(list(map(str, arguments)), exit_on_error=False, result_action="return_value")
        return capsys.readouterr().out

    return run
