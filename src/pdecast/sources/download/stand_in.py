"""Small Burgers files in PDEBench's layout, served on loopback.

With them the smoke study takes the whole way of a download and contacts no other machine.
"""

import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np

from pdecast.sources.download.catalogue import LAYOUTS, File
from pdecast.sources.simulate.base import record
from pdecast.sources.simulate.burgers import Burgers


@contextmanager
def serve_stand_in(file: File, trajectories: int, *, cells: int) -> Iterator[File]:
    """Yield a file like the listed one, with a name, an address and an MD5 of its own."""
    viscosity = float(file.filename.removesuffix(".hdf5").rpartition("Nu")[2])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"stand-in-{file.filename}")
        write_burgers(path, viscosity, trajectories, LAYOUTS["burgers"].frames, cells)
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
            url = f"http://127.0.0.1:{server.server_port}/{path.name}"
            md5 = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
            try:
                yield replace(file, filename=path.name, url=url, md5=md5)
            finally:
                server.shutdown()


def write_burgers(path: Path, viscosity: float, trajectories: int, frames: int, cells: int) -> None:
    """Like the real files, all viscosities share their starts, and there is one time too many."""
    family = Burgers(viscosities=(viscosity,))
    grid = family.grid((cells,), 0.01)
    runs = [record(family.run(index, 0, grid), frames, grid) for index in range(trajectories)]
    with h5py.File(path, "w") as file:
        file["tensor"] = np.concatenate([run["u"] for run in runs])
        file["x-coordinate"] = grid.axes[0].points.astype(np.float32)
        file["t-coordinate"] = (grid.interval * np.arange(frames + 1)).astype(np.float32)
        file.attrs["Nu"] = viscosity
