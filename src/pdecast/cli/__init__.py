"""The `pdecast` command. Commands import their logic late, so that `--help` is instant."""

import sys

from cyclopts import App

from pdecast.errors import PdecastError

app = App(name="pdecast", help="Forecast a physical field from its last few frames.")


def main() -> None:
    try:
        app()
    except PdecastError as error:
        sys.exit(f"pdecast: {error}")
