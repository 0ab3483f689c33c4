"""The kinds of panel that the dashboards are made of."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from grafana.generate.queries import CHANGES, per_step
from topowatch.metrics.catalogue import ALERTS

PROMETHEUS = options.DataSourceRef(type_val="prometheus", uid="prometheus")
REVIEW_PAGE = "http://localhost:8000"
IN_SIGHT: Any = None
"""The SDK's own placement tucks links and switches away in a menu."""
MIN_STEP = "1m"
"""Several scrapes, so that a step's gain is never split or empty by chance."""


def board(name: str, title: str, *panels: Any) -> dashboard.Dashboard:
    others = _link("topowatch", models.DashboardLinkType.DASHBOARDS).tags(["topowatch"])
    built = (
        dashboard.Dashboard(f"topowatch: {title}")
        .uid(f"topowatch-{name}")
        .tags(["topowatch"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
    )
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built


def review_link(title: str, path: str) -> dashboard.DashboardLink:
    return _link(title, models.DashboardLinkType.LINK).url(REVIEW_PAGE + path).target_blank(True)


def _link(title: str, kind: models.DashboardLinkType) -> dashboard.DashboardLink:
    return dashboard.DashboardLink(title).type(kind).placement(IN_SIGHT)


def change_marks(*matchers: str) -> dashboard.AnnotationQuery:
    """Marks the moment of each alert by the axis's own clock, which a fast simulator's stamps are not."""
    return (
        dashboard.AnnotationQuery()
        .name("Changes")
        .datasource(PROMETHEUS)
        .enable(True)
        .placement(IN_SIGHT)
        .icon_color("purple")
        .expr(f"{per_step(ALERTS, CHANGES, *matchers)} > 0")
        .step(MIN_STEP)
        .title_format("{{kind}}")
        .tag_keys("area")
    )


def number(title: str, query: str, unit: str = "none") -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(options.BigValueColorMode.NONE)
        .interval(MIN_STEP)
        .unit(unit)
        .span(4)
        .height(4)
    )


def over_time(panel: Any, title: str, queries: Mapping[str, str]) -> Any:
    """`queries` maps each legend to its query."""
    for reference, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(reference).expr(query).legend_format(legend).range())
    return panel.title(title).datasource(PROMETHEUS).span(12).height(8)


def graph(
    title: str, queries: Mapping[str, str], unit: str = "none", from_zero: bool = True
) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    panel = over_time(timeseries.Panel(), title, queries).unit(unit).legend(legend)
    return panel.min(0) if from_zero else panel


def bars(title: str, queries: Mapping[str, str]) -> timeseries.Panel:
    return (
        graph(title, queries)
        .interval(MIN_STEP)
        .max_data_points(120)
        .draw_style(options.GraphDrawStyle.BARS)
        .fill_opacity(80)
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
    )


def listing(title: str, columns: Mapping[str, str]) -> table.Panel:
    """A row per label set. `columns` maps each of two or more headings to its query."""
    panel = table.Panel().title(title).datasource(PROMETHEUS).interval(MIN_STEP).span(24).height(9)
    for heading, query in columns.items():
        target = prometheus.Dataquery().ref_id(heading).expr(query)
        panel.with_target(target.instant().format(PromQueryFormat.TABLE))
    # Grafana calls a query's column "Value #<its reference>".
    headings = {f"Value #{heading}": heading for heading in columns}
    organize = {"excludeByName": {"Time": True}, "renameByName": headings}
    return panel.transformations(
        [
            models.DataTransformerConfig(id_val="merge", options={}),
            models.DataTransformerConfig(id_val="organize", options=organize),
        ]
    )


def styled(**properties: object) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(id_val=key, value=value) for key, value in properties.items()]


def in_words(meanings: Mapping[int, tuple[str, str]]) -> list[Any]:
    """Shows each value as a word and a colour."""
    results = {
        str(value): models.ValueMappingResult(text=text, color=color)
        for value, (text, color) in meanings.items()
    }
    return [models.ValueMap(options=results)]
