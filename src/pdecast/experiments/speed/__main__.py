"""Check this machine's fast paths against torchdiffeq, then print the table of benchmarks."""

# argparse, unlike the main command line's libraries, is on a bare GPU machine too.
import argparse
import logging
from pathlib import Path
from typing import get_args

import torch

from pdecast.errors import PdecastError
from pdecast.experiments.speed.problems import check_device
from pdecast.experiments.speed.settings import Benchmark, SpeedSettings
from pdecast.experiments.speed.summary import as_markdown
from pdecast.experiments.speed.table import measure


def main() -> None:
    parser = argparse.ArgumentParser("python -m pdecast.experiments.speed", description=__doc__)
    parser.add_argument("--benchmarks", nargs="+", choices=get_args(Benchmark))
    parser.add_argument("--preset", choices=SpeedSettings.presets, default="paper")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default a GPU, if any")
    parser.add_argument("--batch", type=_count)
    parser.add_argument("--rounds", type=_count)
    parser.add_argument("--out", type=Path, help="a CSV file to write as well")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU")
    device = torch.device(options.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    given = {
        "benchmarks": tuple(options.benchmarks or ()),
        "batch": options.batch,
        "rounds": options.rounds,
    }
    changes = {name: value for name, value in given.items() if value}
    settings = SpeedSettings(**SpeedSettings.presets[options.preset] | changes)

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pdecast").setLevel(logging.INFO)
    try:
        check_device(device)
        table = measure(settings, device)
    except PdecastError as error:
        raise SystemExit(f"error: {error}") from None
    print(as_markdown(table))
    if options.out:
        table.to_csv(options.out, index=False, float_format="%.4g")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


if __name__ == "__main__":
    main()
