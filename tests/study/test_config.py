import pytest

from pdecast.errors import PdecastError
from pdecast.study.config import check_config_files


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "own_datasets:\n  a: {files: a}\nstudy: x\nown_datasets:\n  b: {files: b}",
            "line 4: .*own_d",
        ),
        ("own_datasets:\n  a: {files: a}\n  a: {files: b}", 'line 3: the key "a"'),
        ("slurm:\n  gpu:\nstudy: x\nslurm:\n", 'line 4: the key "slurm"'),
        ("study: x\nslurm:\n  partition: a\n qos: b", "line 4"),
        ("study: x\nslurm:\n\tqos: b", "line 3"),
        ("study: x\nmodels: *wake.nc", "line 2"),
    ],
)
def test_a_repeated_key_or_bad_syntax_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(SystemExit, match=f"(?s)config.yaml: .*{message}"):
        check_config_files([tmp_path / "config.yaml"])


def test_a_study_file_is_read_by_the_same_rule(plan):
    with pytest.raises(PdecastError, match=r'mine.yaml: line 3: the key "seeds"'):
        plan("seeds: [0]\nseeds: [1]")
