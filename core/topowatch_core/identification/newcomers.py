"""Places the channels that are no sites: new ones, and those that report less often than the rest."""

import numpy as np

from topowatch_core.estimate.estimate import Estimate
from topowatch_core.estimate.findings import Placement
from topowatch_core.identification.parameters import IDENTIFICATION
from topowatch_core.network.wiring import per_meter_posterior
from topowatch_core.numerics import Floats, Ints, Names, codes_of, one_hot, softmax
from topowatch_core.prediction.likelihood import misfits
from topowatch_core.prediction.parameters import PREDICTION
from topowatch_core.quick_numpy import count_along


def place_by_sites(
    estimate: Estimate, channels: Ints, voltage: Floats, sites: Ints, predicted: Floats, usual_error: float
) -> Placement:
    """Each takes after the sites whose `predicted` voltages fit its own `voltage`, in the same rows."""
    beliefs, register = estimate.beliefs, estimate.register
    readings, misfit = count_along(~np.isnan(voltage), 1), misfits(voltage, predicted)
    # The best of many bad fits is no evidence.
    fit = np.minimum(1, PREDICTION.fair_fit * usual_error**2 / misfit.min(axis=1))
    independent = np.minimum(PREDICTION.independent_share * readings, PREDICTION.most_independent) * fit
    chance = softmax(-independent[:, None] * np.log(misfit))
    meter = np.unique(register.meter[channels], return_inverse=True)[1]
    by_phase = chance @ (one_hot(beliefs.phase[sites], 3) * beliefs.phase_confidence[sites, None])
    phase = per_meter_posterior(
        np.log(by_phase + (1 - by_phase.sum(axis=1, keepdims=True)).clip(0) / 2 + 1e-4), meter
    )

    def vote(labels: Names, recorded: Names, trust: Floats) -> tuple[Names, Floats]:
        names, code = codes_of(labels)
        members, choices = one_hot(code, len(names)), np.array(names, object)
        odds = one_hot(meter, meter.max() + 1).T @ np.log(chance @ members + 1e-3 / len(names))
        on_record = (recorded[:, None] == choices) & (choices != "")
        posterior = softmax(odds[meter] + IDENTIFICATION.newcomer_record_nats * on_record)
        best = posterior.argmax(axis=1)
        support = chance * members[:, best].T + 1e-12
        return choices[best], posterior.max(axis=1) * (support @ trust) / support.sum(axis=1)

    # Voltage cannot see a closed switch. Within a circuit: the record, the last answer, the nearest site's.
    circuits, recorded, held = (
        np.array(list(map(estimate.arrangement.circuit, names)), object)
        for names in (beliefs.feeder[sites], register.feeder[channels], beliefs.feeder[channels])
    )
    trust = beliefs.feeder_confidence[sites] * np.where(
        beliefs.beside_busbar[sites], IDENTIFICATION.beside_busbar_trust, 1
    )
    circuit, sure_of_feeder = vote(circuits, recorded, trust)
    nearest = beliefs.feeder[sites[np.where(circuits == circuit[:, None], -misfit, -np.inf).argmax(axis=1)]]
    feeder = np.select(
        [(recorded == circuit) & ~beliefs.moved[channels], held == circuit],
        [register.feeder[channels], beliefs.feeder[channels]],
        nearest[np.unique(meter, return_index=True)[1][meter]],
    )
    found, sure = vote(
        beliefs.transformer[sites],
        estimate.recorded_transformers()[channels],
        beliefs.transformer_confidence[sites],
    )
    supply = estimate.arrangement.supply
    values = {
        "phase": phase.argmax(axis=1),
        "phase_confidence": phase.max(axis=1),
        "feeder": feeder,
        "feeder_confidence": sure_of_feeder,
        "transformer": [supply.get(name) or other for name, other in zip(feeder, found, strict=True)],
        "transformer_confidence": sure,
        "steady": readings >= PREDICTION.settled_readings,
    }
    return Placement(channels, values)
