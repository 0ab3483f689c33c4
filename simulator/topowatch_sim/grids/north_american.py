"""A 12.47 kV circuit: a three-phase trunk, single-phase laterals, and 240 V service transformers."""

from topowatch_sim.grids.builder import Builder, Cable
from topowatch_sim.grids.grid import Grid, Home, Regulator

HOMES = 1380
LINE_VOLTS = 12_470.0
SHORT_CIRCUIT_VA, RX_RATIO = 100e6, 0.1
TRUNK, TRUNK_METRES = Cable(0.19, 0.39, 0.48, 1.25), (100, 300)
LATERAL, LATERAL_METRES = Cable(0.70, 0.45, 1.25, 1.40), (100, 300)
SERVICE_TRANSFORMER_OHMS = (0.025, 0.055)
"""50 to 25 kVA, with the reactance's part of the drop at a household's power factor."""
SERVICE_DROP_OHMS = (0.020, 0.070)
HOMES_PER_SERVICE_TRANSFORMER = 2.4
SERVICE_TRANSFORMERS_PER_POLE = 5
"""Those within a few spans share a node: the medium voltage hardly differs between them."""


def build_north_american(builder: Builder) -> Grid:
    spec = builder.spec
    substations, circuits = spec.transformers or 1, spec.feeders or 1
    for k in range(substations):
        name = f"SUB{builder.index * substations + k + 1}"
        busbar = builder.transformer(name, SHORT_CIRCUIT_VA, RX_RATIO)
        for circuit in range(circuits):
            _add_circuit(builder, busbar, f"{name}-CKT{circuit + 1}", (spec.homes or HOMES) // circuits)
    return builder.finish(LINE_VOLTS)


def _add_circuit(builder: Builder, trunk: int, name: str, homes: int) -> None:
    rng, target = builder.rng, len(builder.homes) + homes
    homes_on, regulated_from = [0, 0, 0], list[int]()
    while len(builder.homes) < target:
        # They part the circuit into stretches with equally many homes.
        if len(regulated_from) < (builder.spec.regulators + 1) * sum(homes_on) // homes:
            regulated_from.append(len(builder.sections))
        pole = trunk = builder.extend(trunk, name, TRUNK, TRUNK_METRES)
        lateral, conductor = pole, homes_on.index(min(homes_on))
        for _ in range(rng.integers(1, 6)):
            pole = builder.extend(pole, name, LATERAL, LATERAL_METRES)
            for _ in range(SERVICE_TRANSFORMERS_PER_POLE):
                connection, ohms = len(builder.homes), rng.uniform(*SERVICE_TRANSFORMER_OHMS)
                ohms /= builder.spec.transformer_scale
                size = min(1 + rng.poisson(HOMES_PER_SERVICE_TRANSFORMER - 1), target - connection)
                homes_on[conductor] += size
                for drop in rng.uniform(*SERVICE_DROP_OHMS, size) * builder.spec.service_scale:
                    home = Home(builder.meter_id(), pole, (conductor,), connection, ohms, drop, 240, lateral)
                    builder.homes.append(home)
    builder.regulators += [Regulator(range(first, len(builder.sections))) for first in regulated_from]
