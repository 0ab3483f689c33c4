import subprocess

from prometheus_client.parser import text_string_to_metric_families

AWKWARD_NAME = 'St John\'s "Süd" (2)\\a|b&c=$area{{x}}'


def promtool(*arguments: object, given: bytes | None = None) -> None:
    result = subprocess.run(["promtool", *map(str, arguments)], input=given, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def samples(metrics):
    families = text_string_to_metric_families(metrics.text(ready=True).decode())
    return [sample for family in families for sample in family.samples]


def values(metrics, name, *labels):
    return {
        tuple(sample.labels[label] for label in labels): sample.value
        for sample in samples(metrics)
        if sample.name == f"topowatch_{name}"
    }
