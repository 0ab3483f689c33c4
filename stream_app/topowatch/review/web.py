"""Puts the page and the API on an aiohttp application."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, get_type_hints
from urllib.parse import quote, unquote

import msgspec
from aiohttp import web

from topowatch.errors import Failure
from topowatch.review.access import HEADERS, SESSION_COOKIE, Access
from topowatch.review.api import ENDPOINTS
from topowatch.review.decisions import DecisionRequest, Refused
from topowatch.review.openapi import description
from topowatch.review.pages import PAGES, AlertPageQuery, Visit, neighbours
from topowatch.review.rendering import STATIC, address, render
from topowatch.review.settings import WebSettings
from topowatch.review.store import ReviewStore
from topowatch.review.views import Problem

NAME_COOKIE = "topowatch_name"
NAME_COOKIE_SECONDS = 365 * 86_400

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def add_review(app: web.Application, store: ReviewStore, settings: WebSettings) -> None:
    """Each route is guarded by itself, so the application's other routes stay as open as they are."""
    access = Access(settings)
    for (method, path), endpoint in ENDPOINTS.items():
        app.router.add_route(method, path, _guarded(access, partial(_call, store, endpoint)))
    app.router.add_get("/api/openapi.json", _guarded(access, _describe))
    for path, page in PAGES.items():
        app.router.add_get(path, _guarded(access, partial(_show, store, page)))
    for path in ("/", "/alerts/{alert_id}"):
        app.router.add_post(path, _guarded(access, partial(_decide, store, PAGES[path])))
    app.router.add_post("/sign-in", _guarded(access, partial(_sign_in, access), needs_token=False))
    app.router.add_get(r"/static/{name:review\.(?:css|js)}", _static)


@asynccontextmanager
async def listening(app: web.Application, settings: WebSettings) -> AsyncIterator[str]:
    """Serves the application, and gives its address."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            place = f"{settings.host}:{settings.port}"
            raise Failure(f"cannot listen on {place} ({cause}); choose another --port or --host") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _guarded(access: Access, handler: Handler, needs_token: bool = True) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        try:
            access.check_site(request)
            if needs_token:
                access.check_token(request)
            response = await handler(request)
        except (msgspec.DecodeError, UnicodeError) as error:
            response = _refusal(request, Refused(f"The request cannot be used: {error}"))
        except Failure as failure:
            response = _refusal(request, failure)
        response.headers.update(HEADERS)
        return response

    return guarded


def _refusal(request: web.Request, failure: Failure) -> web.Response:
    status = _status_of(failure)
    if request.path.startswith("/api/"):
        response = _json(Problem(str(failure)), status)
    elif status == 401:
        response = _html(render("sign_in.html", goal=request.path_qs, problem=""), status)
    else:
        response = _html(render("problem.html", problem=str(failure)), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _call(store: ReviewStore, endpoint: Callable[..., Any], request: web.Request) -> web.Response:
    if request.method == "GET":
        query = _query(request, endpoint)
    elif request.content_type == "application/json":
        query = msgspec.json.decode(await request.read(), type=get_type_hints(endpoint)["query"])
    else:
        raise Refused("Send the body as application/json.", 415)
    answer = await _off_the_loop(store, endpoint, query)
    if isinstance(answer, bytes):
        download = {"Content-Disposition": f'attachment; filename="{request.path.rpartition("/")[2]}"'}
        return web.Response(body=answer, content_type="text/csv", charset="utf-8", headers=download)
    return _json(answer)


async def _describe(request: web.Request) -> web.Response:
    return _json(description())


async def _show(store: ReviewStore, page: Callable[..., str], request: web.Request) -> web.Response:
    visit = Visit(unquote(request.cookies.get(NAME_COOKIE, "")), request.query.get("done", ""))
    return _html(await _off_the_loop(store, page, _query(request, page), visit))


async def _decide(store: ReviewStore, page: Callable[..., str], request: web.Request) -> web.Response:
    """A form's decision leads on to the next alert of the queue, or back to the form with the reason."""
    query, form = _query(request, page), await request.post()
    fields: dict[str, Any] = {name: form[name] for name in form}
    fields["alerts"] = " ".join(map(str, form.getall("alerts", []))).split()
    visit = Visit(str(form.get("name", "")), note=str(form.get("note", "")))
    try:
        if not fields["alerts"]:
            raise Refused("Tick the alerts to decide on first.")
        wish = msgspec.convert(fields, DecisionRequest, strict=False)
        await _off_the_loop(store, ReviewStore.decide, wish)
    except (Failure, msgspec.ValidationError) as error:
        html = await _off_the_loop(store, page, query, replace(visit, problem=str(error)))
        return _html(html, _status_of(error) if isinstance(error, Failure) else 400)
    goal = "/"
    if isinstance(query, AlertPageQuery):
        shown, query = query.alert_id, query.queue()
        previous, following = await _off_the_loop(store, neighbours, query, shown)
        if onward := wish.alerts[0] if wish.action == "undo" else following or previous:
            goal = f"/alerts/{onward}"
    response = web.Response(status=303, headers={"Location": address(goal, query, done=wish.alerts[0])})
    response.set_cookie(
        NAME_COOKIE, quote(wish.name), max_age=NAME_COOKIE_SECONDS, httponly=True, samesite="Lax"
    )
    return response


async def _sign_in(access: Access, request: web.Request) -> web.Response:
    form = await request.post()
    # Browsers read a backslash as a slash, and a second leading slash as the start of another site's name.
    goal = "/" + quote(str(form.get("goal", "")).lstrip("/"), safe="/?&=%+")
    if not access.is_token(str(form.get("token", ""))):
        return _html(render("sign_in.html", goal=goal, problem="That is not the token."), 401)
    response = web.Response(status=303, headers={"Location": goal})
    is_tls = request.headers.get("Origin", "").startswith("https:")
    # Lax, so that a dashboard's link finds the reader signed in.
    response.set_cookie(SESSION_COOKIE, access.session, httponly=True, samesite="Lax", secure=is_tls)
    return response


async def _static(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / request.match_info["name"], headers={"Cache-Control": "no-cache"})


def _query(request: web.Request, handler: Callable[..., Any]) -> Any:
    given = {name: value for name, value in request.query.items() if value}
    return msgspec.convert(given | request.match_info, get_type_hints(handler)["query"], strict=False)


async def _off_the_loop(store: ReviewStore, work: Callable[..., Any], *arguments: Any) -> Any:
    """A worker's event loop also carries its Kafka traffic."""

    def refresh_and_work() -> Any:
        store.refresh()
        return work(store, *arguments)

    return await asyncio.to_thread(refresh_and_work)


def _status_of(failure: Failure) -> int:
    return failure.http_status if isinstance(failure, Refused) else 503


def _html(html: str, status: int = 200) -> web.Response:
    return web.Response(text=html, content_type="text/html", status=status)


def _json(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json", status=status)
