"""The FastAPI application: the API's other routes, the probes and the pages."""

from importlib.resources import files
from typing import Final

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.routing import Match

from hypernext_service import metrics
from hypernext_service.web import hot, replies
from hypernext_service.web.openapi import describe
from hypernext_service.web.reference import render_reference
from hypernext_service.web.refusals import RefusalError, invalid
from hypernext_service.web.routes import TheService, router

MEDIA_TYPES: Final = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
PAGE_HEADERS: Final = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'; object-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def create_app() -> FastAPI:
    # FastAPI's own /docs runs a script from another host, which on this origin could read every user's history.
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
    app.include_router(router)
    app.openapi = describe  # type: ignore[method-assign]

    @app.exception_handler(RequestValidationError)
    async def refuse_parameter(_: Request, error: RequestValidationError) -> Response:
        raise invalid([{**cause, "loc": cause["loc"][1:]} for cause in error.errors()])

    @app.exception_handler(HTTPException)
    async def refuse_route(request: Request, error: HTTPException) -> Response:
        allowed = [method for method, path in hot.ROUTES if path == request.scope["path"]]
        if error.status_code == 405:
            allowed += [m for m in ("GET", "PUT", "POST", "DELETE") if _has_route(app, request, m)]
        if allowed:
            methods = ", ".join(allowed)
            raise RefusalError(405, f"This route takes {methods}.", headers=[(b"allow", methods.encode())])
        raise RefusalError(404, "There is no such route. /docs lists them.")

    @app.get("/healthz")
    async def health() -> replies.Probe:
        return {"status": "ok"}

    @app.get("/readyz")
    async def readiness(service: TheService) -> replies.Probe:
        return {"status": "ok" if service.redis_is_up else "degraded"}

    @app.get("/metrics")
    async def prometheus(service: TheService) -> Response:
        await service.measure()
        return Response(metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/docs")
    async def reference() -> Response:
        return Response(render_reference(describe()), headers=PAGE_HEADERS, media_type="text/html")

    @app.get("/docs.css")
    async def reference_style() -> Response:
        return _static_file("web", "reference.css")

    @app.get("/")
    async def console() -> Response:
        return _static_file("console", "index.html")

    @app.get("/console/{name}")
    async def console_file(name: str) -> Response:
        return _static_file("console", name)

    return app


def _has_route(app: FastAPI, request: Request, method: str) -> bool:
    return any(route.matches({**request.scope, "method": method})[0] == Match.FULL for route in app.routes)


def _static_file(folder: str, name: str) -> Response:
    found = {file.name: file for file in (files("hypernext_service") / folder).iterdir()}.get(name)
    media_type = MEDIA_TYPES.get(name.rpartition(".")[2])
    if not (found and media_type):
        raise RefusalError(404, "There is no such file.")
    return Response(found.read_bytes(), headers=PAGE_HEADERS, media_type=media_type)
