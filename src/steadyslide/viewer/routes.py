"""The viewer's addresses. Each calls one function, in a thread, with checked arguments."""

import json
import mimetypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from steadyslide.core.errors import SteadyslideError, describe_os_error
from steadyslide.viewer.guard import guarded
from steadyslide.viewer.library import Library, UnknownError
from steadyslide.viewer.looking import Looking
from steadyslide.viewer.teacher import Teacher
from steadyslide.viewer.working import Working

_TILE = "{level}/{column}/{row}"
_LAYER = "/slides/{slide}/sources/{source}/layers/{kind}"


def application(library: Library, token: str, static: Path) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    teacher = Teacher(library)
    looking, working = Looking(library, teacher), Working(library, teacher)
    routes = [
        _route("GET", "/slides", looking.listing),
        _route("GET", "/slides/{slide}", looking.slide),
        _route("GET", "/slides/{slide}/status", looking.status),
        _route("GET", f"/slides/{{slide}}/tiles/{_TILE}", looking.tile, "image/jpeg"),
        _route("GET", "/slides/{slide}/sources/{source}/notes", looking.notes),
        _route("GET", "/slides/{slide}/sources/{source}/layers", looking.offers),
        _route("GET", _LAYER, looking.legend),
        _route("GET", f"{_LAYER}/{_TILE}", looking.layer_tile, "image/png"),
        _route("GET", "/slides/{slide}/strokes", working.strokes),
        _route("POST", "/slides/{slide}/strokes", working.edit),
        _route("GET", "/drawn", working.drawn),
        _route("GET", "/encoder", library.encoder.describe),
        _route("POST", "/slides/{slide}/prepare", working.prepare),
        _route("POST", "/learn", working.learn),
        _route("GET", "/places", working.places),
        _route("POST", "/models/{model}", working.save),
        _route("POST", "/project", working.add_to_project),
        Mount("/", StaticFiles(directory=static, html=True)),
    ]
    return guarded(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)


def _route(method: str, path: str, function: Callable[..., Any], picture: str = "") -> Route:
    """The function's arguments are the path's, and the query's or the body's."""
    checked = validate_call(function)

    async def endpoint(request: Request) -> Response:
        try:
            given = await request.json() if method == "POST" else dict(request.query_params)
            arguments = {**given, **request.path_params}
        except (ValueError, TypeError):
            return _json({"error": "The request is not a JSON object."}, 400)
        try:
            answer = await run_in_threadpool(checked, **arguments)
        except ValidationError as error:
            fault = error.errors()[0]
            return _json({"error": f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."}, 400)
        except SteadyslideError as error:
            return _json({"error": str(error)}, 404 if isinstance(error, UnknownError) else 422)
        except OSError as error:
            return _json({"error": describe_os_error(error)}, 507)
        return Response(answer, media_type=picture) if picture else _json(answer)

    return Route(path, endpoint, methods=[method])


def _json(content: object, status: int = 200) -> Response:
    # In ASCII, because a file's name can be any bytes.
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
