"""What a browser keeps between pages: that it has signed in, its reader's name, and the time zone."""

from functools import cache
from urllib.parse import quote, unquote, urlsplit
from zoneinfo import available_timezones

from aiohttp import web

from topowatch.review.access import SESSION_COOKIE, Access
from topowatch.review.decisions import Refused
from topowatch.review.queue_pages import Reader
from topowatch.review.rendering import render
from topowatch.review.store import ReviewStore

NAME_COOKIE, ZONE_COOKIE = "topowatch_name", "topowatch_zone"
COOKIE_SECONDS = 365 * 86_400

_zones = cache(available_timezones)


def reader_of(request: web.Request, store: ReviewStore) -> Reader:
    return Reader(
        name=unquote(request.cookies.get(NAME_COOKIE, "")),
        done=request.query.get("done", ""),
        is_signed_in=SESSION_COOKIE in request.cookies,
        records_zone=store.record_files.form.timezone,
    )


def zone_of(request: web.Request) -> str | None:
    zone = unquote(request.cookies.get(ZONE_COOKIE, ""))
    return zone if zone and zone in _zones() else None


def remembering_name(response: web.Response, name: str) -> web.Response:
    response.set_cookie(NAME_COOKIE, quote(name), max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
    return response


async def choose_zone(request: web.Request) -> web.Response:
    zone = str((await request.post()).get("zone", ""))
    if zone not in _zones():
        raise Refused(f"There is no time zone {zone[:60]}.")
    came_from = urlsplit(request.headers.get("Referer", "").replace("[", "").replace("]", ""))
    response = redirect(_on_this_site(f"{came_from.path}?{came_from.query}".removesuffix("?")))
    response.set_cookie(ZONE_COOKIE, quote(zone, ""), max_age=COOKIE_SECONDS, httponly=True, samesite="Lax")
    return response


async def ask_to_sign_in(access: Access, request: web.Request) -> web.Response:
    try:
        access.check_token(request)
    except Refused:
        return sign_in_page("/", "", 200)
    return redirect("/")


async def sign_in(access: Access, request: web.Request) -> web.Response:
    form = await request.post()
    goal = _on_this_site(str(form.get("goal", "")))
    if not access.is_token(str(form.get("token", ""))):
        return sign_in_page(goal, "That is not the token.", 401)
    response = redirect(goal)
    is_tls = request.headers.get("Origin", "").startswith("https:")
    # Lax, so that a dashboard's link finds the reader signed in.
    response.set_cookie(SESSION_COOKIE, access.session, httponly=True, samesite="Lax", secure=is_tls)
    return response


async def sign_out(request: web.Request) -> web.Response:
    """The name goes too, so that the next person at this browser does not decide under it."""
    response = redirect("/sign-in")
    for cookie in (SESSION_COOKIE, NAME_COOKIE):
        response.del_cookie(cookie)
    return response


def sign_in_page(goal: str, problem: str, status: int) -> web.Response:
    return html(render("sign_in.html", goal=goal, problem=problem), status)


def html(page: str, status: int = 200) -> web.Response:
    return web.Response(text=page, content_type="text/html", status=status)


def redirect(goal: str) -> web.Response:
    return web.Response(status=303, headers={"Location": goal})


def _on_this_site(goal: str) -> str:
    # Browsers read a backslash as a slash, and a second leading slash as the start of another site's name.
    return "/" + quote(goal.lstrip("/"), safe="/?&=%+")
