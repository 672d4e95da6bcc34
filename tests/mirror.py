"""Small files in PDEBench's five layouts, and a server on loopback that misbehaves on request."""

import hashlib
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import h5py
import numpy as np

FRAMES = 6


def centres(low, high, cells):
    return (low + (high - low) * (np.arange(cells) + 0.5) / cells).astype("f4")


def random(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def write_burgers(path, viscosity=0.01, domain=(0, 1), samples=10):
    """Every file starts its n-th sample alike."""
    tensor = random(round(1000 * viscosity), samples, FRAMES, 16)
    tensor[:, 0] = random(0, samples, 16)
    with h5py.File(path, "w") as file:
        file["tensor"], file["x-coordinate"] = tensor, centres(*domain, 16)
        file["t-coordinate"] = np.arange(FRAMES + 1, dtype="f4") / 100
        file.attrs["Nu"] = viscosity
    return {"u": tensor}


def _write_groups(path, data, half_width, config):
    with h5py.File(path, "w") as file:
        for seed, sample in enumerate(data):
            group = file.create_group(f"{seed:04}")
            group.create_dataset("data", data=sample, compression="lzf")
            group["grid/x"] = group["grid/y"] = centres(-half_width, half_width, 8)
            group["grid/t"] = np.arange(FRAMES, dtype="f4") / 100
            group.attrs["config"] = config(seed)


def write_shallow_water(path):
    """Twenty runs, of which only four differ."""
    data = np.tile(random(1, 4, FRAMES, 8, 8, 1), (5, 1, 1, 1, 1))
    _write_groups(path, data, 2.5, lambda seed: f"sim:\n  dam_radius: {0.3 + seed / 100}\n")
    return {"h": data[..., 0]}


def write_diffusion_reaction(path):
    data = random(2, 4, FRAMES, 8, 8, 2)
    _write_groups(path, data, 1, lambda _: "sim:\n  Du: 1e-3\n  Dv: 5e-3\n  k: 5e-3\n")
    return {"u": data[..., 0].swapaxes(2, 3), "v": data[..., 1].swapaxes(2, 3)}


def write_incompressible(path, seed=3):
    velocity, particles = random(seed, 4, FRAMES, 8, 8, 2), random(seed + 99, 4, FRAMES, 8, 8, 1)
    with h5py.File(path, "w") as file:
        file["velocity"], file["particles"] = velocity, particles
        file["force"] = random(seed, 4, 8, 8, 2)
        file["t"] = np.tile(np.arange(FRAMES, dtype="f4") / 200, (4, 1))
        file.attrs.update(config="NU: 0.01\ngrid_size: [8, 8]\n", latestIndex=FRAMES - 1)
    return {"Vx": velocity[..., 0], "Vy": velocity[..., 1], "particles": particles[..., 0]}


def write_compressible(path, cells=8):
    names = ["Vx", "Vy", "density", "pressure"]
    fields = dict(zip(names, random(cells, 4, 5, FRAMES, cells, cells), strict=True))
    with h5py.File(path, "w") as file:
        file.update(fields)
        file["x-coordinate"] = file["y-coordinate"] = centres(0, 1, cells)
        file["t-coordinate"] = np.arange(FRAMES + 1, dtype="f4") / 20
        file.attrs.update(M=0.1, eta=0.01, zeta=0.01)
    return fields


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Serves the server's folder. Each request for a file first uses up one of its `faults`."""

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        faults, asked = self.server.faults[name], self.headers["Range"]
        fault = faults.pop(0) if faults else None
        self.server.requests.append((name, asked))
        self.server.on_request()
        if fault == "503" or not (self.server.folder / name).exists():
            self.send_error(503 if fault else 404)
            return
        if fault == "redirect":
            self._reply(303, {"Location": f"/elsewhere/{name}"}, b"")
            return
        body = (self.server.folder / name).read_bytes()
        body = body[:-4] + b"oops" if fault == "corrupt" else body
        first = int(asked[6:-1]) if asked and fault != "ignore range" else 0
        if first >= len(body):
            self._reply(416, {"Content-Range": f"bytes */{len(body)}"}, b"")
            return
        extent = {"Content-Range": f"bytes {first}-{len(body) - 1}/{len(body)}"} if first else {}
        self._reply(206 if first else 200, extent, body[first:], cut=fault == "drop")

    def _reply(self, status, headers, body, cut=False):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.requests = folder, defaultdict(list), []
        server.url, server.on_request = f"http://127.0.0.1:{server.server_port}", lambda: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
