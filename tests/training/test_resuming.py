"""A run that is broken off, in whatever way, loses nothing and ends as an unbroken one."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import torch

import short_runs
from builders import travelling_waves
from pdecast.training import runs
from pdecast.training.loop import StoppedError
from pdecast.training.runs import train_run
from short_runs import CPU, SHORT, same_weights, short_run, weights_of

ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join(sys.path),
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": str(torch.get_num_threads()),
}
TWO_RANKS = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]


def start(name, folder, checkpoint_seconds, launcher=()):
    command = [
        sys.executable,
        *launcher,
        short_runs.__file__,
        name,
        folder,
        str(checkpoint_seconds),
    ]
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)


def stop_after(process, step, how):
    with process:
        assert any(int(line) >= step for line in process.stdout)
        process.send_signal(how)
        later = [int(line) for line in process.stdout]
    assert process.returncode != 0
    return max([step, *later])


def steps_taken(run, what=None, **options):
    steps = []
    train_run(run, what or short_run(), CPU, on_step=lambda now: steps.append(now.step), **options)
    return steps


def break_off(run, step, what=None):
    def crash(progress):
        if progress.step == step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_run(run, what or short_run(), CPU, checkpoint_seconds=0, on_step=crash)


def curve_of(run):
    return pd.read_csv(run / "curve.csv").drop(columns="seconds")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    train_run(run, short_runs.long_run(), CPU)
    return run


@pytest.mark.parametrize(
    ("how", "checkpoint_seconds"), [(signal.SIGTERM, 600), (signal.SIGKILL, 0.05)]
)
def test_a_run_killed_at_a_random_step_ends_as_an_unbroken_one(
    tmp_path, unbroken, how, checkpoint_seconds
):
    step = random.Random(int(how)).randrange(15, 40)
    reached = stop_after(start("long_run", tmp_path, checkpoint_seconds), step, how)
    first = steps_taken(tmp_path, short_runs.long_run())[0]
    assert first > (reached if how == signal.SIGTERM else 1)
    assert same_weights(unbroken, tmp_path)
    pd.testing.assert_frame_equal(curve_of(unbroken), curve_of(tmp_path), check_exact=True)
    snapshot = "snapshots/30.safetensors"
    assert (tmp_path / snapshot).read_bytes() == (unbroken / snapshot).read_bytes()


def test_a_stop_on_a_validation_step_loses_no_validation(tmp_path):
    def stop(progress):
        if progress.step == 5:
            signal.raise_signal(signal.SIGTERM)

    train_run(tmp_path / "unbroken", short_run(), CPU)
    with pytest.raises(StoppedError, match="stopped at step 6"):
        train_run(tmp_path / "broken", short_run(), CPU, on_step=stop)
    assert steps_taken(tmp_path / "broken") == []
    pd.testing.assert_frame_equal(curve_of(tmp_path / "unbroken"), curve_of(tmp_path / "broken"))


def test_two_ranks_match_one_and_one_carries_on_from_two(tmp_path):
    train_run(tmp_path / "one", short_runs.divisible_run(), CPU)
    with start("divisible_run", tmp_path / "two", 600, TWO_RANKS) as ranks:
        assert list(map(int, ranks.stdout)) == list(range(1, 9))
    assert ranks.returncode == 0
    one, two = weights_of(tmp_path / "one"), weights_of(tmp_path / "two")
    # A key's bias has no effect on attention, so its gradient is round-off, which Adan magnifies.
    telling = [name for name in one if "key_norm.bias" not in name]
    torch.testing.assert_close(
        [two[n] for n in telling], [one[n] for n in telling], atol=2e-5, rtol=0
    )
    pd.testing.assert_frame_equal(curve_of(tmp_path / "one"), curve_of(tmp_path / "two"), rtol=1e-4)

    reached = stop_after(start("long_run", tmp_path / "long", 600, TWO_RANKS), 10, signal.SIGTERM)
    assert steps_taken(tmp_path / "long", short_runs.long_run())[0] == reached + 2


def test_with_batch_norm_two_ranks_have_the_losses_of_one_and_all_its_statistics(tmp_path):
    train_run(tmp_path / "one", short_runs.batch_norm_run(), CPU)
    with start("batch_norm_run", tmp_path / "two", 600, TWO_RANKS) as ranks:
        assert list(map(int, ranks.stdout)) == list(range(1, 9))
    one, two = (curve_of(tmp_path / run).query("split == 'train'") for run in ("one", "two"))
    pd.testing.assert_frame_equal(one, two, rtol=1e-4)
    # They start at one. The means say nothing, since those of a sine wave stay at zero.
    variances = [each for n, each in weights_of(tmp_path / "two").items() if "running_var" in n]
    assert all((each != 1).all() for each in variances)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: (
            content[:40000] + bytes(b ^ 1 for b in content[40000:42000]) + content[42000:]
        ),
    ],
    ids=["empty", "truncated", "flipped bits"],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, damage):
    train_run(tmp_path / "unbroken", short_run(), CPU)
    break_off(tmp_path / "run", 4)
    latest = tmp_path / "run/checkpoint.pt"
    latest.write_bytes(damage(latest.read_bytes()))
    assert steps_taken(tmp_path / "run") == [4, 5, 6]
    assert same_weights(tmp_path / "unbroken", tmp_path / "run")


@pytest.mark.parametrize("change", ["settings", "data", "model code"])
def test_another_runs_checkpoint_is_archived_and_never_resumed(tmp_path, monkeypatch, change):
    waves = travelling_waves()
    break_off(tmp_path, 4, short_run(datasets=[waves]))
    before = {
        name: (tmp_path / name).read_bytes() for name in ("checkpoint.pt", "weights.safetensors")
    }
    if change == "model code":
        monkeypatch.setattr(runs, "fingerprint", lambda modules: "edited")
    settings = replace(SHORT, weight_decay=0.5) if change == "settings" else SHORT
    other = short_run(settings, [waves * (2 if change == "data" else 1)])
    assert steps_taken(tmp_path, other)[0] == 1
    (aside,) = tmp_path.glob("aside-*")
    assert {name: (aside / name).read_bytes() for name in before} == before
    monkeypatch.undo()
    assert steps_taken(tmp_path, short_run(datasets=[waves])) == [5, 6]


def test_a_checkpoint_copied_in_from_another_run_is_not_resumed(tmp_path):
    break_off(tmp_path / "other", 4, short_run(seed=1))
    (tmp_path / "run").mkdir()
    shutil.copy(tmp_path / "other/checkpoint.pt", tmp_path / "run")
    assert steps_taken(tmp_path / "run")[0] == 1


def test_a_disk_that_fills_up_leaves_the_earlier_files_whole(tmp_path):
    break_off(tmp_path, 3)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            steps_taken(tmp_path, checkpoint_seconds=0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert steps_taken(tmp_path) == [4, 5, 6]


def test_a_finished_run_keeps_no_checkpoint_and_is_not_trained_again(tmp_path):
    assert len(steps_taken(tmp_path, checkpoint_seconds=0)) == 6
    assert (steps_taken(tmp_path), list(tmp_path.glob("*.pt"))) == ([], [])
