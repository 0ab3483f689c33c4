"""OAuth 2 tokens for kafka-python and aiokafka, by the client credentials grant. librdkafka has its own."""

import asyncio
import base64
import json
import logging
import ssl
import time
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, Request, build_opener

import aiokafka.abc
from kafka.net.sasl import oauth

from topowatch.errors import Failure

REQUEST_SECONDS = 10
USED_SHARE = 0.8
"""Of a token's lifetime, after which the next connection asks for a new one."""

logger = logging.getLogger(__name__)


class Tokens(oauth.AbstractTokenProvider):
    def __init__(
        self, url: str, client: tuple[str, str], scope: str | None, extensions: dict[str, str], ca: str | None
    ) -> None:
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._request = Request(url, urlencode(form).encode(), {"Accept": "application/json"})
        # A redirect must not carry the secret to another host.
        self._request.add_unredirected_header(
            "Authorization", "Basic " + base64.b64encode(":".join(client).encode()).decode()
        )
        self._opener = build_opener(HTTPSHandler(context=ssl.create_default_context(cafile=ca)))
        self._extensions, self._token, self._renew_at = extensions, "", 0.0

    def token(self) -> str:
        if (now := time.monotonic()) >= self._renew_at:
            try:
                with self._opener.open(self._request, timeout=REQUEST_SECONDS) as response:
                    answer = json.load(response)
                self._token = answer["access_token"]
                self._renew_at = now + USED_SHARE * float(answer.get("expires_in", 0))
            except (OSError, ValueError, KeyError, TypeError) as error:
                problem = f"no token from {self._request.full_url} ({error})"
                if not self._token:
                    raise Failure(f"{problem}; check --oauth-token-url, --sasl-user and the secret") from None
                logger.warning("There is %s, so the last one is tried", problem)
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._extensions


class AsyncTokens(aiokafka.abc.AbstractTokenProvider):
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def token(self) -> str:
        return await asyncio.to_thread(self._tokens.token)

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions()
