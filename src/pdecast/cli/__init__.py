"""The `pdecast` command. Commands import their logic late, so that `--help` is instant."""

import os
import sys
import warnings

from cyclopts import App

from pdecast.cli import backtesting, explaining, files, studies, training
from pdecast.errors import plain_message

app = App(name="pdecast", help="Forecast a physical field from its last few frames.")
for command in (
    *(files.inspect, files.forecast, backtesting.backtest, explaining.explain, training.train),
    *(studies.init, studies.status, studies.report, studies.clean),
):
    app.command(command)


def main() -> None:
    # Libraries warn programmers; on a damaged file they would bury the one line meant for users.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except Exception as error:
        if not (message := plain_message(error)):
            raise
        _drop_unwritable_output()
        sys.exit(f"pdecast: {message}")


def _drop_unwritable_output() -> None:
    """Output that goes to a full disk would fail once more as Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
