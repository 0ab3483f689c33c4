"""How to reach a schema registry."""

from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from topowatch.settings import CommandSettings

if TYPE_CHECKING:
    from topowatch.files.registry import Registry


class RegistrySettings(CommandSettings):
    schema_registry: str | None = Field(None, description="URL of the schema registry, for messages in Avro")
    schema_registry_user: str | None = Field(None, description="user name at the registry")
    schema_registry_password: SecretStr | None = Field(
        None, description="best given as TOPOWATCH_SCHEMA_REGISTRY_PASSWORD"
    )
    schema_registry_ca: FilePath | None = Field(None, description="PEM file of the registry's CA")
    schema_registry_certificate: FilePath | None = Field(
        None, description="PEM file of this client's certificate at the registry"
    )
    schema_registry_key: FilePath | None = Field(None, description="PEM file of that certificate's key")

    @field_validator("schema_registry")
    @classmethod
    def _is_url(cls, urls: str | None) -> str | None:
        for url in map(urlsplit, urls.replace(" ", "").split(",") if urls else ()):
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("write it as a URL, such as https://registry.example:8081")
            if "@" in url.netloc:  # the URL is shown in logs
                raise ValueError("give the user and password by their own settings, and not in the URL")
        return urls

    @model_validator(mode="after")
    def _registry_is_complete(self) -> Self:
        if bool(self.schema_registry_user) != bool(self.schema_registry_password):
            raise ValueError("give --schema-registry-user and TOPOWATCH_SCHEMA_REGISTRY_PASSWORD together")
        if bool(self.schema_registry_certificate) != bool(self.schema_registry_key):
            raise ValueError("give --schema-registry-certificate and --schema-registry-key together")
        has_tls = self.schema_registry_ca or self.schema_registry_certificate
        if has_tls and not (self.schema_registry or "").startswith("https:"):
            raise ValueError(
                "the registry's CA and certificate need a --schema-registry that starts with https"
            )
        return self

    def registry(self) -> "Registry | None":
        if not self.schema_registry:
            return None
        from topowatch.files.registry import Registry

        files = {
            "ca": self.schema_registry_ca,
            "certificate": self.schema_registry_certificate,
            "key": self.schema_registry_key,
        }
        config: dict[str, Any] = {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
        if password := self.schema_registry_password:
            config["basic.auth.user.info"] = f"{self.schema_registry_user}:{password.get_secret_value()}"
        return Registry(self.schema_registry, config)
