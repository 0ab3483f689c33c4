"""`topowatch serve DIR`: the review page and its API for a finished replay."""

import asyncio
from pathlib import Path

from pydantic import Field
from pydantic_settings import CliPositionalArg

from topowatch.process import run_until_stopped
from topowatch.review.settings import WebSettings


class Settings(WebSettings):
    """Review the alerts of a finished replay in a browser. Decisions are kept in its folder."""

    out: CliPositionalArg[Path] = Field(description="the folder that replay wrote")


def run(settings: Settings) -> None:
    from aiohttp import web

    from topowatch.review.folder import FolderStore
    from topowatch.review.web import add_review, listening

    settings.require_token()
    app = web.Application()
    add_review(app, FolderStore(settings.out), settings)

    async def serve() -> None:
        async with listening(app, settings) as url:
            print(f"Review page: {url}/  (Ctrl-C stops it)", flush=True)
            await asyncio.Event().wait()

    run_until_stopped(serve)
