"""The real command, and what its page would ask of it."""

import io
import json
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener
from uuid import uuid4

import numpy as np
from PIL import Image

from tests.commands import kill, started


class Refused(Exception):
    pass


class Viewer:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), process.stderr.read()
        self.port = int(self.address.split(":")[2].partition("/")[0])
        listing = self.get("slides")
        self.ids = {slide["name"].rpartition("/")[2]: slide["id"] for slide in listing["slides"]}
        self.models = {model["title"]: model["id"] for model in listing["models"]}

    def open(self, address, body=None, **headers):
        try:
            return build_opener(ProxyHandler({})).open(Request(address, body, headers))
        except HTTPError as error:
            raise Refused(f"{error.code} {error.read().decode()}") from None

    def get(self, path):
        return json.load(self.open(self.address + path))

    def post(self, path, **content):
        return json.load(self.open(self.address + path, json.dumps(content).encode()))

    def picture(self, path, mode="RGBA"):
        content = self.open(self.address + path).read()
        return np.asarray(Image.open(io.BytesIO(content)).convert(mode))

    def whole(self, name, part, size, level=0, query="", mode="RGBA"):
        """Return all tiles of a level as one picture."""
        columns, rows = (range(-(-int(side / 2**level) // 512)) for side in size)
        path = f"slides/{self.ids[name]}/{part}/{level}"
        tiles = [[self.picture(f"{path}/{x}/{y}?{query}", mode) for x in columns] for y in rows]
        return np.vstack([np.hstack(row) for row in tiles])

    def draw(self, slide, name, *points, radius=10):
        edit = {"action": "draw", "stroke": stroke(name, *points, radius=radius)}
        return self.post(f"slides/{self.ids[slide]}/strokes", edit=edit)


def stroke(name, *points, radius=10):
    colour = name and ("#2f7bff" if name == "Other" else "#00c88c")
    return {"id": uuid4().hex, "name": name, "colour": colour, "points": points, "radius": radius}


@contextmanager
def viewing(folder, *arguments, port=0, **env):
    """`folder` is also its home, so that it finds no encoder and no strokes but the test's."""
    command = "steadyslide", "view", *arguments, "--no-browser", "--port", port
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    homes = {"HOME": folder, "USERPROFILE": folder, "HF_HUB_CACHE": folder / ".hub"}
    with started(*command, cwd=folder, env=homes | env, **pipes) as process:
        yield Viewer(process)
        kill(process)
        printed = process.communicate()[1]
    assert "Traceback" not in printed, printed
    assert "BLOCKED" not in printed, printed
