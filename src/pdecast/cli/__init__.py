"""The `pdecast` command. Commands import their logic late, so that `--help` is instant."""

import sys
import warnings

from cyclopts import App

from pdecast.cli import files, studies, training
from pdecast.errors import PdecastError

app = App(name="pdecast", help="Forecast a physical field from its last few frames.")
for command in (
    *(files.inspect, files.forecast, files.explain, training.train),
    *(studies.init, studies.status, studies.report, studies.clean),
):
    app.command(command)


def main() -> None:
    # Libraries warn programmers; on a damaged file they would bury the one line meant for users.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    try:
        app()
    except PdecastError as error:
        sys.exit(f"pdecast: {error}")
