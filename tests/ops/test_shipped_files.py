import json
import re
import subprocess

import yaml

from grafana.generate import FOLDER, dashboard_files
from tests.ops.servers import GRAFANA
from tests.ops.tools import promtool
from topowatch.metrics.catalogue import METRICS

PROMETHEUS, DOCS = GRAFANA / "prometheus", GRAFANA.parent / "docs"
GROUPS = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"] if "alert" in rule]


def test_the_rules_pass_their_own_tests():
    promtool("test", "rules", PROMETHEUS / "rules.test.yml")


def test_prometheus_and_alertmanager_accept_their_files():
    promtool("check", "config", PROMETHEUS / "prometheus.yml")
    subprocess.run(["amtool", "check-config", GRAFANA / "alertmanager.yml"], check=True)


def test_every_rule_has_a_severity_a_summary_a_runbook_and_a_test_that_fires_it():
    tests = yaml.safe_load((PROMETHEUS / "rules.test.yml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if "exp_alerts" in case}
    runbooks = re.findall(r"^## (\w+)$", (DOCS / "runbooks.md").read_text(), re.MULTILINE)
    assert {rule["alert"] for rule in ALERTS} == fired == set(runbooks)
    for rule in ALERTS:
        assert rule["labels"]["severity"] in ("page", "ticket")
        assert rule["annotations"]["summary"]
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{rule['alert'].lower()}"


def test_the_rules_use_only_metrics_that_exist_and_the_manual_lists_them_all():
    names = {metric.name for metric in METRICS}
    expressions = " ".join(rule["expr"] for group in GROUPS for rule in group["rules"])
    assert set(re.findall(r"(?<![:\w])topowatch_\w+", expressions)) <= names
    assert names <= set(re.findall(r"topowatch_\w+", (DOCS / "monitoring.md").read_text()))


def test_the_committed_dashboards_are_current():
    committed = {path: path.read_text(encoding="utf-8") for path in FOLDER.iterdir()}
    assert committed == dashboard_files(), "run `python -m grafana.generate`"


def test_every_panel_uses_the_provisioned_data_source_and_fits_the_page():
    provisioning = yaml.safe_load((GRAFANA / "provisioning/datasources/prometheus.yml").read_text())
    for path in FOLDER.iterdir():
        for panel in json.loads(path.read_text())["panels"]:
            assert panel["datasource"]["uid"] == provisioning["datasources"][0]["uid"]
            assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24


def test_names_are_percent_encoded_in_links():
    urls = re.findall(r'"url": "(.*)"', "".join(dashboard_files().values()))
    variables = {name for url in urls for name in re.findall(r"\$\{?([^}&]+)", url)} - {"__url_time_range"}
    assert variables
    assert all(name.endswith(":percentencode") for name in variables)
