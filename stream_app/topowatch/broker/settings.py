"""How to reach Kafka, said once for each of the three client libraries."""

import logging
import re
import ssl
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from topowatch.errors import BadInput
from topowatch.settings import CommandSettings

if TYPE_CHECKING:
    from topowatch.broker.tokens import Tokens

TopicRole = Literal["readings", "alerts", "rejected", "batches", "state", "review", "decisions", "excerpts"]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]


class KafkaSettings(CommandSettings):
    broker: str = Field(description="Kafka's HOST:PORT; several are separated by commas")
    prefix: TopicName = Field("topowatch", description="start of every topic's and consumer group's name")
    topics: dict[TopicRole, TopicName] = Field(
        {}, description="other names for single topics, such as readings=ami.voltage"
    )
    partitions: int = Field(12, ge=1, description="partitions of the topics that have to be created")
    replication: int | None = Field(
        None, ge=1, description="replicas of the topics that have to be created; else the broker's default"
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="as on the broker's listener"
    )
    tls_ca: FilePath | None = Field(None, description="PEM file of the broker's CA; else the system's CAs")
    tls_certificate: FilePath | None = Field(None, description="PEM file of this client's certificate")
    tls_key: FilePath | None = Field(None, description="PEM file of that certificate's unencrypted key")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = Field(
        "SCRAM-SHA-512", description="how the password is checked"
    )
    sasl_user: str | None = Field(None, description="user name at the broker, or the OAuth client id")
    sasl_password: SecretStr | None = Field(None, description="best given as TOPOWATCH_SASL_PASSWORD")
    oauth_token_url: str | None = Field(None, description="token endpoint; the password is the client secret")
    oauth_scope: str | None = Field(None, description="scope to ask the token endpoint for")
    oauth_extensions: dict[str, str] = Field({}, description="SASL extensions, such as logicalCluster=lkc-1")
    oauth_ca: FilePath | None = Field(None, description="PEM file of the token endpoint's CA")
    connect_seconds: float = Field(20, gt=0, description="how long to wait for the broker at the start")

    @field_validator("broker")
    @classmethod
    def _is_host_and_port(cls, broker: str | None) -> str | None:
        if broker is None:
            return None
        addresses = [address.strip() for address in broker.split(",")]
        for address in addresses:
            found = re.fullmatch(r"(?:[\w.-]+|\[[\w:]+\]):(\d{1,5})", address)
            if not found or not 0 < int(found[1]) < 2**16:
                raise ValueError("write it as HOST:PORT, such as localhost:9092")
        return ",".join(addresses)

    @field_validator("oauth_token_url")
    @classmethod
    def _keeps_the_secret(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"(https://[^/@\s]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/\S*)?", url):
            raise ValueError("write it as https://HOST/PATH, since the client secret is sent there")
        return url

    @model_validator(mode="after")
    def _security_is_complete(self) -> Self:
        if self.uses_sasl and not (self.sasl_user and self.sasl_password):
            raise ValueError(f"{self.security_protocol} needs --sasl-user and TOPOWATCH_SASL_PASSWORD")
        if not self.uses_sasl and (self.sasl_user or self.sasl_password):
            raise ValueError("a SASL user or password needs --security-protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.uses_sasl and self.sasl_mechanism == "OAUTHBEARER") != bool(self.oauth_token_url):
            raise ValueError(
                "give --sasl-mechanism OAUTHBEARER and --oauth-token-url together, with SASL_SSL"
            )
        if not self.uses_tls and (self.tls_ca or self.tls_certificate):
            raise ValueError("--tls-ca and --tls-certificate need --security-protocol SSL or SASL_SSL")
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("give --tls-certificate and --tls-key together")
        return self

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def _password(self) -> str:
        return self.sasl_password.get_secret_value() if self.sasl_password else ""

    def topic(self, role: TopicRole) -> str:
        return self.topics.get(role, f"{self.prefix}.{role}")

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.uses_tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_certificate:
                context.load_cert_chain(self.tls_certificate, self.tls_key, password="")
        except OSError as error:
            raise BadInput(
                f"--tls-ca, --tls-certificate or --tls-key is no usable PEM file: {error}"
            ) from None
        return context

    def confluent(self) -> dict[str, Any]:
        config: dict[str, Any] = {
            "bootstrap.servers": self.broker,
            "client.id": "topowatch",
            "security.protocol": self.security_protocol,
            "reconnect.backoff.max.ms": 1000,
            "socket.keepalive.enable": True,
        }
        files = {"ca": self.tls_ca, "certificate": self.tls_certificate, "key": self.tls_key}
        config |= {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
        if self.oauth_token_url:
            sasl = {
                "sasl.mechanism": self.sasl_mechanism,
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": self.oauth_token_url,
                "sasl.oauthbearer.client.id": self.sasl_user,
                "sasl.oauthbearer.client.secret": self._password,
                "sasl.oauthbearer.scope": self.oauth_scope,
                "sasl.oauthbearer.extensions": ",".join(map("=".join, self.oauth_extensions.items())),
                "https.ca.location": self.oauth_ca and str(self.oauth_ca),
            }
            config |= {name: value for name, value in sasl.items() if value}
        elif self.sasl_password:
            config["sasl.mechanism"] = self.sasl_mechanism
            config["sasl.username"] = self.sasl_user
            config["sasl.password"] = self._password
        return config

    def confluent_reader(self, group: str) -> dict[str, Any]:
        """For a consumer that is given its partitions, and is told when it has read each to the end."""
        return self.confluent() | {
            "group.id": group,  # the client insists on one; no group is joined
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "queued.max.messages.kbytes": 8_192,
            "fetch.queue.backoff.ms": 20,
            "logger": logging.getLogger("kafka.client"),
        }

    def tokens(self) -> "Tokens | None":
        """The first token is fetched here, where a wrong secret can be named."""
        if not self.oauth_token_url:
            return None
        from topowatch.broker.tokens import Tokens

        client, ca = (self.sasl_user or "", self._password), str(self.oauth_ca) if self.oauth_ca else None
        try:
            tokens = Tokens(self.oauth_token_url, client, self.oauth_scope, self.oauth_extensions, ca)
        except ssl.SSLError as error:
            raise BadInput(f"--oauth-ca is no usable PEM file: {error}") from None
        tokens.token()
        return tokens

    def kafka_python(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.broker.split(","),
            "client_id": "topowatch",
            "security_protocol": self.security_protocol,
            "reconnect_backoff_max_ms": 1000,
            "ssl_context": self.ssl_context(),
            "sasl_mechanism": self.sasl_mechanism if self.sasl_password else None,
            "sasl_plain_username": self.sasl_user,
            "sasl_plain_password": self._password or None,
            "sasl_oauth_token_provider": self.tokens(),
        }

    def faust(self) -> dict[str, Any]:
        import faust

        credentials: Any = None
        if tokens := self.tokens():
            from topowatch.broker.tokens import AsyncTokens

            credentials = faust.OAuthCredentials(oauth_cb=AsyncTokens(tokens), ssl_context=self.ssl_context())
        elif self.sasl_password:
            credentials = faust.SASLCredentials(
                username=self.sasl_user,
                password=self._password,
                mechanism=self.sasl_mechanism,
                ssl_context=self.ssl_context(),
            )
        elif context := self.ssl_context():
            credentials = faust.SSLCredentials(context)
        return {
            "broker": [f"kafka://{address}" for address in self.broker.split(",")],
            "broker_client_id": "topowatch",
            "broker_credentials": credentials,
        }
