"""The first paper's networks. It gives their character but no lengths, so those are our choice.

A complex feeder is long and branches often. A simple one is a short, dense city street.
"""

from dataclasses import replace

from topowatch_sim.grids.builder import ALUMINIUM_150, Builder, Street
from topowatch_sim.grids.grid import Grid
from topowatch_sim.grids.town import LINE_VOLTS, RX_RATIO, SHORT_CIRCUIT_VA, TIE_METRES

COMPLEX = Street(lead_metres=(100, 200), spacing_metres=(20, 45), connections_per_joint=(1, 1), branching=0.4)
SIMPLE = Street(lead_metres=(15, 30), spacing_metres=(5, 10), connections_per_joint=(1, 1), branching=0.0)
STREETS = {
    "CN1": (COMPLEX,),
    "CN2": (COMPLEX, SIMPLE),
    "SN": (SIMPLE,),
    "SNL": (replace(SIMPLE, lead_metres=(30, 60), spacing_metres=(10, 20)),),
    "SNB": (replace(SIMPLE, branching=0.4),),
}
COMPLEX_CONNECTIONS, SIMPLE_CONNECTIONS = 28, 23
"""About what the denominators of its accuracy tables imply."""
BAR_HOMES = 49


def build_paper_network(builder: Builder) -> Grid:
    spec, name = builder.spec, f"T{builder.index + 1}"
    busbar = builder.transformer(name, SHORT_CIRCUIT_VA[0], RX_RATIO)
    streets, count = STREETS[spec.kind], spec.feeders or 2
    for k in range(count):
        street = streets[k % len(streets)]
        connections = COMPLEX_CONNECTIONS if street is COMPLEX else SIMPLE_CONNECTIONS
        homes = spec.homes // count if spec.homes else round(connections * spec.homes_per_connection)
        builder.street(busbar, f"{name}-F{k + 1}", homes, street)
    return builder.finish(LINE_VOLTS)


def build_bar(builder: Builder) -> Grid:
    """One feeder from each transformer to a common bar, whose switches all start open."""
    count = builder.spec.transformers or 3
    bar = builder.node(f"BAR{builder.index + 1}")
    for k in range(count):
        name = f"T{builder.index * count + k + 1}"
        busbar = builder.transformer(name, SHORT_CIRCUIT_VA[0], RX_RATIO)
        end = builder.street(busbar, f"{name}-F1", builder.spec.homes or BAR_HOMES, SIMPLE)
        builder.cable(end, bar, ALUMINIUM_150, TIE_METRES, closed=False)
    return builder.finish(LINE_VOLTS)
