"""Builds the grid that a scenario asks for."""

from dataclasses import replace
from math import ceil

import numpy as np

from topowatch_sim.grid_file import read_grid_file
from topowatch_sim.grids.builder import Builder
from topowatch_sim.grids.grid import Grid
from topowatch_sim.grids.north_american import build_north_american
from topowatch_sim.grids.paper_networks import build_bar, build_paper_network
from topowatch_sim.grids.town import build_town
from topowatch_sim.scenario import Scenario, ScenarioError

_LAYOUTS = {"town": build_town, "north-american": build_north_american, "bar": build_bar}


def build_grid(scenario: Scenario, rng: np.random.Generator, index: int) -> Grid:
    spec = scenario.grid
    if spec.file is None:
        grid = _LAYOUTS.get(spec.kind, build_paper_network)(Builder(spec, rng, index))
    elif index:
        raise ScenarioError(f"{spec.file}: a grid file is one area, as its ids are fixed; set areas to 1")
    else:
        grid = read_grid_file(spec.file)
    return _take_meters_away(grid, scenario.meters.metered, rng)


def _take_meters_away(grid: Grid, metered: float, rng: np.random.Generator) -> Grid:
    """Every feeder keeps its share, and so at least one."""
    homes = list(grid.homes)
    sections = np.array([grid.sections[home.node] for home in homes])
    for feeder in grid.feeders:
        on_feeder = rng.permutation(np.flatnonzero(sections == feeder))
        for home in on_feeder[ceil(metered * len(on_feeder)) :]:
            homes[home] = replace(homes[home], meter_id="")
    return replace(grid, homes=homes)
