"""Rewrite the manual's result tables from the files in results/reference."""

from argparse import ArgumentParser
from pathlib import Path

from pdecast.report.manual.pages import outdated

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m pdecast.report.manual", description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(), help="The repository.")
    for page, text in outdated(parser.parse_args().root).items():
        page.write_text(text, "utf-8")
        print(f"Rewrote {page}")
