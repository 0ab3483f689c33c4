"""Every client of `publish` and `worker` against a broker that demands TLS, a password and rights."""

import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.live.broker import Broker, free_port, wait_until
from tests.live.case import QUICK, Case
from tests.live.token_endpoint import LIFETIME_SECONDS, SCOPE, token_endpoint
from tests.live.worker import TOPOWATCH, Worker, read_topic
from topowatch.broker.settings import KafkaSettings
from topowatch.broker.tokens import Tokens
from topowatch.broker.topics import ensure_topics
from topowatch.cli import main
from topowatch.errors import Failure

pytestmark = pytest.mark.xdist_group("secure-broker")
USER, PASSWORD = "monitor", "correct-horse-battery"
JAAS = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class SecureBroker:
    admin: str
    address: str
    certificate: Path
    key: Path
    token_url: str

    def options(self, mechanism: str = "SCRAM-SHA-512") -> list[str]:
        files = ["--tls-ca", self.certificate, "--tls-certificate", self.certificate, "--tls-key", self.key]
        sasl = ["--security-protocol", "SASL_SSL", "--sasl-mechanism", mechanism, "--sasl-user", USER]
        if mechanism == "OAUTHBEARER":
            sasl += ["--oauth-token-url", self.token_url, "--oauth-scope", SCOPE]
            files += ["--oauth-ca", self.certificate, "--oauth-extensions", "logicalCluster=one"]
        return [*map(str, files), *sasl]


@pytest.fixture(scope="module")
def secure(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SecureBroker]:
    """USER may read and write what starts with "test-", and nothing else: not even create a topic."""
    folder, secure_port = tmp_path_factory.mktemp("secure"), free_port()
    certificate, key, both = (folder / f"{name}.pem" for name in ("certificate", "key", "both"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    listener = "listener.name.secure"
    settings = [
        f"{listener}.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        f"{listener}.oauthbearer.sasl.jaas.config={JAAS}.oauthbearer.OAuthBearerLoginModule required "
        f'unsecuredLoginStringClaim_sub="broker";',
        # So that a connection ends with its token.
        f"{listener}.oauthbearer.connections.max.reauth.ms=3600000",
        f'{listener}.plain.sasl.jaas.config={JAAS}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
        f"{listener}.scram-sha-256.sasl.jaas.config={JAAS}.scram.ScramLoginModule required;",
        f"{listener}.scram-sha-512.sasl.jaas.config={JAAS}.scram.ScramLoginModule required;",
        f"{listener}.ssl.client.auth=required",
        *("ssl.keystore.type=PEM", f"ssl.keystore.location={both}"),
        *("ssl.truststore.type=PEM", f"ssl.truststore.location={certificate}"),
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
    ]
    with (
        Broker(folder, settings, sasl_ssl_port=secure_port) as broker,
        token_endpoint(both, (USER, PASSWORD)) as url,
    ):
        _admit_user(AdminClient({"bootstrap.servers": broker.address}))
        yield SecureBroker(broker.address, f"127.0.0.1:{secure_port}", certificate, key, url)


def _admit_user(admin: AdminClient) -> None:
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        credential = UserScramCredentialUpsertion(
            USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
        )
        admin.alter_user_scram_credentials([credential])[USER].result()
    rights = [
        (ResourceType.TOPIC, AclOperation.READ),
        (ResourceType.TOPIC, AclOperation.WRITE),
        (ResourceType.GROUP, AclOperation.READ),
    ]
    bindings = [
        AclBinding(
            kind, "test-", ResourcePatternType.PREFIXED, f"User:{USER}", "*", right, AclPermissionType.ALLOW
        )
        for kind, right in rights
    ]
    for creation in admin.create_acls(bindings).values():
        creation.result()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_publish_and_worker_use_existing_topics_over_tls_and_sasl(
    secure: SecureBroker,
    prefix: str,
    case: Case,
    mechanism: str,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    roles = ("voltages", "alerts", "rejected", "batches", "state", "review", "decisions")
    ensure_topics(
        KafkaSettings(broker=secure.admin), {f"{prefix}.{role}": {} for role in roles}, partitions=2
    )
    monkeypatch.setenv("TOPOWATCH_SASL_PASSWORD", PASSWORD)
    case = case.with_readings(case.readings.take(case.day < 5), tmp_path / "case")
    options = [*secure.options(mechanism), "--topics", f"readings={prefix}.voltages"]
    with Worker(
        secure.address, prefix, *case.record_files, [*options, *QUICK, "--log-format", "json"]
    ) as worker:
        subprocess.run(
            [*TOPOWATCH, "publish", case.readings_file, "--broker", secure.address, *options], check=True
        )
        wait_until(lambda: worker.metric("topowatch_readings_total") == len(case.readings), "the readings")
        wait_until(lambda: read_topic(secure.admin, f"{prefix}.alerts"), "an alert")
        assert worker.stop() == 0
        assert PASSWORD not in worker.log
        assert {json.loads(line)["level"] for line in worker.log.splitlines()} >= {"info"}


@pytest.mark.parametrize(
    ("password", "without", "advice"),
    [
        ("wrong-horse-battery", "", "check --sasl-user"),
        (PASSWORD, "--tls-ca", "check --tls-ca"),
        (PASSWORD, "", "topowatch.readings is missing and cannot be created"),
    ],
)
def test_a_refusal_names_its_cause_and_not_the_password(
    secure: SecureBroker,
    case: Case,
    password: str,
    without: str,
    advice: str,
    capfd: pytest.CaptureFixture[str],
) -> None:
    options = [*secure.options(), "--sasl-password", password, "--connect-seconds", "3"]
    if without:
        del options[options.index(without) : options.index(without) + 2]
    assert main(["publish", str(case.readings_file), "--broker", secure.address, *options]) == 1
    [line] = capfd.readouterr().err.splitlines()
    assert advice in line
    assert password not in line


def test_a_token_is_renewed_before_it_expires_and_a_wrong_secret_is_named(secure: SecureBroker) -> None:
    def tokens(secret: str) -> Tokens:
        return Tokens(secure.token_url, (USER, secret), SCOPE, {}, str(secure.certificate))

    source, now = tokens(PASSWORD), time.monotonic()
    first = source.token()
    assert source.token() == first
    with patch("time.monotonic", lambda: now + 0.95 * LIFETIME_SECONDS):
        assert source.token() != first
    with pytest.raises(Failure, match=r"no token from https://.*401.*check") as refusal:
        tokens("wrong-horse-battery").token()
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--broker", "localhost"], "HOST:PORT"),
        (["--broker", f"user:{PASSWORD}@localhost:9092"], "HOST:PORT"),
        (["--broker", "localhost:9092", "--sasl-password", PASSWORD], "needs --security-protocol"),
        (["--broker", "localhost:9092", "--security-protocol", "SASL_SSL"], "needs --sasl-user"),
        (["--broker", "localhost:9092", "--tls-ca", __file__], "need --security-protocol"),
        (["--broker", "localhost:9092", "--prefix", "a b"], "--prefix"),
        (["--broker", "localhost:9092", "--oauth-token-url", "http://login.invalid/token"], "https://"),
        (["--broker", "localhost:9092", "--oauth-token-url", "https://localhost/token"], "OAUTHBEARER"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_connection(
    options: list[str], advice: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert main(["publish", "readings.csv", *options]) == 2
    message = capsys.readouterr().err
    assert advice in message
    assert PASSWORD not in message
