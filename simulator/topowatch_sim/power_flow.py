"""From each home's power to the voltage at its terminals."""

import numpy as np
from numpy.typing import NDArray
from power_grid_model import (
    CalculationMethod,
    ComponentType,
    DatasetType,
    LoadGenType,
    PowerGridModel,
    initialize_array,
)
from power_grid_model.errors import PowerGridError

from topowatch_sim.regulators import Regulators
from topowatch_sim.scenario import ScenarioError
from topowatch_sim.wiring import Wiring

TOLERANCE = 1e-4
"""Per unit, between iterations. Each one gains more than a digit, so about 1 mV of error is left."""
BLOWN_FUSE_SHARE = 0.15
"""Three-phase appliances feed a little voltage back into a dead conductor."""


class PowerFlow:
    """power-grid-model solves the network, with one load at each node that has homes.

    The last few metres to each meter are a plain resistance, which is far cheaper than a node.
    """

    def __init__(self, wiring: Wiring, loads: LoadGenType = LoadGenType.const_power) -> None:
        self._wiring, network = wiring, wiring.grid.network
        self._loaded = np.unique([home.node for home in wiring.homes])
        load = initialize_array(DatasetType.input, ComponentType.asym_load, len(self._loaded))
        load["id"] = 1 + max(part["id"].max() for part in network.values()) + np.arange(len(load))
        load["node"], load["status"] = network["node"]["id"][self._loaded], 1
        load["type"], load["p_specified"], load["q_specified"] = loads, 0, 0
        self._model = PowerGridModel(network | {ComponentType.asym_load: load})
        self._closed = set(wiring.closed)
        self.set_points = network["source"]["u_ref"].copy()  # [sources], per unit
        self._regulators = Regulators(wiring.grid.regulators, self._loaded)
        self.follow_wiring()

    def follow_wiring(self) -> None:
        wiring = self._wiring
        for switch in wiring.grid.switches:
            if (switch.switch_id in wiring.closed) != (switch.switch_id in self._closed):
                branch = initialize_array(DatasetType.update, switch.component, 1)
                branch["id"] = switch.branch
                branch["from_status"] = branch["to_status"] = switch.switch_id in wiring.closed
                self._model.update(update_data={switch.component: branch})
        self._closed = set(wiring.closed)

        # Everything below is [terminals].
        homes, conductors = zip(*((home, c) for home in wiring.homes for c in home.conductors), strict=True)
        sections, live = [wiring.grid.sections[home.node] for home in homes], wiring.live_sections()
        nodes = np.array([home.node for home in homes])
        self._conductor = np.array(conductors)
        self._load_slot = 3 * np.searchsorted(self._loaded, nodes) + self._conductor
        connections = np.array([home.connection for home in homes])
        self._connection_slot = np.unique(3 * connections + self._conductor, return_inverse=True)[1]
        self._connection_ohms = np.array([home.connection_ohms for home in homes])
        self._own_ohms = np.array([home.own_ohms for home in homes])
        self._nominal = np.array([home.volts for home in homes])
        blown = np.array([wiring.blown_fuses[key] > 0 for key in zip(sections, conductors, strict=True)])
        connected = [
            not wiring.disconnected[k] for k, home in enumerate(wiring.homes) for _ in home.conductors
        ]
        supplied = np.array([section in live for section in sections]) & connected
        self._share = supplied * np.where(blown, BLOWN_FUSE_SHARE, 1)

    def solve(
        self, watts: NDArray, reactive: NDArray, level: NDArray, unbalance: NDArray
    ) -> NDArray[np.float64]:
        """Volts [steps, terminals], 0 in the dark. The last two arguments are MediumVoltage's."""
        drawing = self._share == 1
        watts = watts * drawing
        slots = self._solve_slots(
            self._by_slot(watts), self._by_slot(reactive * drawing), self.set_points + level
        )
        per_unit = self._regulators.regulate(slots)[:, self._load_slot]
        volts = (per_unit + unbalance[:, self._conductor]) * self._nominal
        amperes = watts / np.where(drawing, volts, 1)
        shared = _sum_by(self._connection_slot, amperes, self._connection_slot.max() + 1)
        volts -= shared[:, self._connection_slot] * self._connection_ohms + amperes * self._own_ohms
        return np.maximum(volts, 0) * self._share

    def _by_slot(self, power: NDArray) -> NDArray:
        """A slot is one conductor of a node that has homes."""
        return _sum_by(self._load_slot, power, 3 * len(self._loaded))

    def _solve_slots(self, watts: NDArray, reactive: NDArray, sources: NDArray) -> NDArray:
        return self._iterate(watts, reactive, sources, TOLERANCE)

    def _iterate(self, watts: NDArray, reactive: NDArray, sources: NDArray, tolerance: float) -> NDArray:
        """Per unit [steps, slots], from the power of each slot and the voltage of each source."""
        steps = len(watts)
        loads = {"p_specified": watts.reshape(steps, -1, 3), "q_specified": reactive.reshape(steps, -1, 3)}
        try:
            result = self._model.calculate_power_flow(
                symmetric=False,
                # It factorises the matrix once for the whole batch: twice as fast as Newton-Raphson.
                calculation_method=CalculationMethod.iterative_current,
                error_tolerance=tolerance,
                max_iterations=50,
                update_data={"asym_load": loads, "source": {"u_ref": sources}},
                output_component_types={ComponentType.node: ["u_pu"]},
            )
        except PowerGridError:
            raise ScenarioError(
                "the power flow has no solution: the grid cannot carry these loads, or a part of it has no "
                "earthed neutral; lower loads.scale or grid.length_scale, or check the grid file"
            ) from None
        return result[ComponentType.node]["u_pu"][:, self._loaded].reshape(steps, -1)


def _sum_by(slot: NDArray[np.intp], values: NDArray, slots: int) -> NDArray:
    """Add up [steps, terminals] into [steps, slots]."""
    cells = np.arange(len(values))[:, None] * slots + slot
    return np.bincount(cells.ravel(), values.ravel(), len(values) * slots).reshape(-1, slots)
