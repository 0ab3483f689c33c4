"""Puts the page and the API on an aiohttp application."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any, get_type_hints
from urllib.parse import quote

import msgspec
from aiohttp import web

from topowatch.errors import Failure
from topowatch.review import clock, forms, session
from topowatch.review.access import HEADERS, Access
from topowatch.review.api import ENDPOINTS, Download, Sheet
from topowatch.review.decisions import Refused
from topowatch.review.openapi import description
from topowatch.review.pages import FORMS, PAGES
from topowatch.review.queue_pages import Reader
from topowatch.review.rendering import STATIC, render
from topowatch.review.settings import WebSettings
from topowatch.review.store import ReviewStore
from topowatch.review.views import Problem

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def add_review(app: web.Application, store: ReviewStore, settings: WebSettings) -> None:
    """Each route is guarded by itself, so the application's other routes stay as open as they are."""
    access = Access(settings)

    def route(method: str, path: str, handler: Handler, needs_token: bool = True) -> None:
        add = app.router.add_get if method == "GET" else app.router.add_post
        add(path, _guarded(access, handler, needs_token))

    for (method, path), endpoint in ENDPOINTS.items():
        route(method, path, partial(_call, store, endpoint))
    route("GET", "/api/openapi.json", _describe)
    for path, page in PAGES.items():
        route("GET", path, partial(_show, store, page))
    for path, act in FORMS.items():
        route("POST", path, partial(_submit, store, PAGES[path], act))
    route("GET", "/sign-in", partial(session.ask_to_sign_in, access), needs_token=False)
    route("POST", "/sign-in", partial(session.sign_in, access), needs_token=False)
    route("POST", "/sign-out", session.sign_out, needs_token=False)
    route("POST", "/zone", session.choose_zone, needs_token=False)
    app.router.add_get(r"/static/{name:review\.(?:css|js)}", _static)
    app.middlewares.append(_explain_wrong_addresses)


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


@web.middleware
async def _explain_wrong_addresses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        if (path := request.path.rstrip("/")) in PAGES:
            return session.redirect(path + f"?{request.rel_url.raw_query_string}".removesuffix("?"))
        response = _refusal(request, Refused("There is nothing at this address.", 404))
    except web.HTTPMethodNotAllowed as error:
        response = _refusal(request, Refused(f"This address takes no {request.method} request.", 405))
        response.headers["Allow"] = error.headers["Allow"]
    response.headers.update(HEADERS)
    return response


def _guarded(access: Access, handler: Handler, needs_token: bool) -> Handler:
    async def guarded(request: web.Request) -> web.StreamResponse:
        try:
            access.check_site(request)
            if needs_token:
                access.check_token(request)
            response = await handler(request)
        except (msgspec.DecodeError, UnicodeError) as error:
            response = _refusal(request, Refused(f"The request cannot be used: {error}"))
        except web.HTTPRequestEntityTooLarge:
            response = _refusal(request, Refused("This is over 1 MiB. Send it in several parts.", 413))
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
        response = session.sign_in_page(request.path_qs, "", status)
    else:
        response = session.html(render("problem.html", problem=str(failure)), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _call(store: ReviewStore, endpoint: Callable[..., Any], request: web.Request) -> web.Response:
    form = get_type_hints(endpoint)["query"]
    has_json = request.method == "POST" and form is not Sheet
    _check_parameters(request, () if has_json else form.__struct_fields__)
    if not has_json:
        query = _query(request, endpoint)
    elif request.content_type == "application/json":
        query = msgspec.json.decode(await request.read(), type=form)
    else:
        raise Refused("Send the body as application/json.", 415)
    if form is Sheet:
        if request.content_type != "text/csv":
            raise Refused("Send the body as text/csv.", 415)
        endpoint = partial(endpoint, body=await request.read())
    answer = await _off_the_loop(store, endpoint, query)
    if isinstance(answer, bytes):
        answer = Download(request.path.rpartition("/")[2], answer, "text/csv; charset=utf-8")
    if isinstance(answer, Download):
        saving = f'attachment; filename="{quote(answer.name)}"'
        return web.Response(
            body=answer.content, headers={"Content-Type": answer.type, "Content-Disposition": saving}
        )
    return _json(answer)


def _check_parameters(request: web.Request, fields: tuple[str, ...]) -> None:
    """A filter with a slip in its name would otherwise give everything."""
    known = [name for name in fields if name not in request.match_info]
    for name in request.query:
        if name not in known:
            raise Refused(f"There is no parameter `{name}` here. It takes: {', '.join(known) or 'none'}.")
        if len(request.query.getall(name)) > 1:
            raise Refused(f"Give the parameter `{name}` once.")


async def _describe(request: web.Request) -> web.Response:
    _check_parameters(request, ())
    return _json(description())


async def _show(store: ReviewStore, page: Callable[..., str], request: web.Request) -> web.Response:
    needed = (field.name for field in msgspec.structs.fields(get_type_hints(page)["query"]) if field.required)
    if not all(request.query.get(name) or name in request.match_info for name in needed):
        return session.redirect("/areas" if request.path == "/area" else "/search")
    reader = session.reader_of(request, store)
    with clock.shown_in(session.zone_of(request) or reader.records_zone):
        return session.html(await _off_the_loop(store, page, _query(request, page), reader))


async def _submit(
    store: ReviewStore, page: Callable[..., str], act: Callable[..., str], request: web.Request
) -> web.Response:
    """A form leads on, or back to itself with the reason and all that it held."""
    query, form = _query(request, page), await request.post()
    fields = {name: value for name, value in form.items() if isinstance(value, str)}
    reader: Reader = replace(session.reader_of(request, store), name=fields.get("name", ""), done="")
    with clock.shown_in(session.zone_of(request) or reader.records_zone):
        try:
            goal = await _off_the_loop(store, act, query, form)
        except (Failure, msgspec.ValidationError) as error:
            reader = replace(reader, problem=str(error), fields=fields, ticked=tuple(forms.ticked(form)))
            html = await _off_the_loop(store, page, query, reader)
            return session.html(html, _status_of(error) if isinstance(error, Failure) else 400)
    return session.remembering_name(session.redirect(goal), reader.name)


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


def _json(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json", status=status)
