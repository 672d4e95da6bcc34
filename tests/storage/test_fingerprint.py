import pytest

from pdecast.errors import PdecastError
from pdecast.storage.fingerprint import fingerprint

MAIN = "def run():\n    from toy.parts import helper\n    return helper.value + 1\n"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy/parts").mkdir(parents=True)
    for name, source in {
        "__init__.py": "raise RuntimeError('fingerprinting must not run the code')",
        "main.py": MAIN,
        "unrelated.py": "value = 0",
        "parts/__init__.py": "",
        "parts/helper.py": "value = 1",
    }.items():
        (tmp_path / "toy" / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "toy"


@pytest.mark.parametrize(
    ("name", "source", "changes"),
    [
        ("main.py", MAIN.replace("+ 1", "+ 2"), True),
        ("parts/helper.py", "value = 2", True),
        ("parts/helper.py", '"""Doc."""\n\n# Why.\nvalue = (\n    1\n)\n"""More."""', False),
        ("main.py", MAIN.replace(":\n", ':\n    """Doc."""\n'), False),
        ("unrelated.py", "value = 5", False),
    ],
)
def test_only_code_that_is_reached_counts(toy, name, source, changes):
    before = fingerprint(["toy.main"])
    (toy / name).write_text(source)
    assert (fingerprint(["toy.main"]) != before) == changes


def test_a_syntax_error_is_named(toy):
    (toy / "parts/helper.py").write_text("\nvalue = = 1")
    with pytest.raises(PdecastError, match=r"helper\.py, line 2"):
        fingerprint(["toy.main"])
