"""Where the page listens, and who may see it."""

from ipaddress import ip_address

from pydantic import Field, SecretStr, field_validator

from topowatch.errors import BadInput
from topowatch.settings import CommandSettings

MIN_TOKEN_CHARACTERS = 16
"""Wrong guesses are not slowed down, so a token must be too long to guess."""
TOKEN_NEEDED = f"set TOPOWATCH_TOKEN to a secret of at least {MIN_TOKEN_CHARACTERS} characters"


class WebSettings(CommandSettings):
    host: str = Field("127.0.0.1", description="address to listen on; any but loopback needs a token")
    port: int = Field(8000, ge=0, le=65_535, description="port to listen on; 0 takes a free one")
    token: SecretStr | None = Field(
        None, description="secret that opens the review page and its API; best given as TOPOWATCH_TOKEN"
    )

    @field_validator("token")
    @classmethod
    def _long_enough(cls, token: SecretStr | None) -> SecretStr | None:
        if token and len(token) < MIN_TOKEN_CHARACTERS:
            raise ValueError(f"is too short; {TOKEN_NEEDED}")
        return token or None

    @property
    def lacks_token(self) -> bool:
        return self.token is None and not is_loopback(self.host)

    def require_token(self) -> None:
        if self.lacks_token:
            raise BadInput(f"--host {self.host} can be reached from other machines; {TOKEN_NEEDED}")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
