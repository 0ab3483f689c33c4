"""The numbers of the stage that finds reconnected meters."""

from dataclasses import dataclass

from topowatch_core.readings import INTERVALS_PER_DAY


@dataclass(frozen=True)
class ChangeParameters:
    watch_from: int = 2 * INTERVALS_PER_DAY
    """Intervals. Before that there is no answer sure enough to have changed."""

    # The screen. It is lenient, since it only chooses what is tested.
    misfit_sigmas: float = 2.5
    site_lead_nats: float = 8.0
    step_lead_nats: float = 5.5
    sudden_rows: int = 16
    """A span this short is too short for a clear lead, so a gross misfit counts towards it,"""
    nats_per_sigma: float = 0.1
    wildest_error: float = 6.0
    """Errors are clipped at this many scales, so that one spike is not a suspect."""
    home_leeway: float = 2.5
    """Sites at home lean on the suspect, so one must fit this much better than its prediction to clear it."""
    quick_lead_nats: float = 5.0
    """What the screen's rival must gain under the test's own likelihood."""

    # The change-point test
    fewest_readings: int = 5
    lead_readings: int = 112
    """Before twice the span that looked wrong: enough to know a quiet meter's offset."""
    ranking_readings: int = 128
    rival_places: int = 7
    sites_per_place: int = 3
    """Only the best few sites of the best few places are worth the exact calculation."""
    new_load_variance: float = 6.0
    """What a new charger or new panels may multiply the error's variance by."""
    part_step: float = 0.45
    """A household whose habits resemble another phase's load drifts this share of the way to that phase."""
    drift_nats: float = 0.02
    """Per reading. No prediction is perfect, so a slight lead that merely goes on for days proves nothing."""
    failed_variance: float = 4.0
    """A prediction has failed once its error's variance has grown so many times."""
    tap_volts: float = 3.0
    """No gain error shifts a meter this far from its neighbours; another transformer's tap changer does."""

    # Priors, as logarithms
    change: float = -14.0
    """Per row, that a meter is reconnected: once in about thirty years."""
    nuisance: float = -11.0
    """The same for anything else that spoils a prediction: a new meter, a charger, panels, a bad
    neighbour."""
    other_phase: float = -1.2
    other_feeder: float = -3.0
    other_transformer: float = -1.5
    phase_and_feeder: float = -2.0
    """The shares of reconnections that go to one given phase, feeder, feeder elsewhere, or change both."""
    least_doubt: float = 1e-4
    """The chance that even a sure answer was wrong all along."""
    destination_temper: float = 0.8
    long_lead_nats: float = 60.0
    """A meter never sits exactly at a known site, so differences between near misses are overstated, and
    the more so the more evidence has been added up."""

    # The decision
    alert_nats: float = 4.0
    """Log odds for a change. On top of the priors this asks about 20 nats of the data."""
    follow_nats: float = -6.0
    """From here on a suspect's lead is carried forward, whatever the screen says."""
    sure: float = 0.99
    """For the destination, since a crew sent with the wrong one has been sent in vain."""
    trusted: float = 0.9
    """The confidence that an old answer, or a site's, needs before a change is claimed from it."""
    same_moment: int = 12
    """Intervals within which two changes next to each other are one event."""
    main_donor: float = 0.15
    """The weight from which a donor's leaving spoils a prediction."""

    # Laterals, and changes found in hindsight
    lateral_rows: int = 48
    lateral_channels: int = 3
    along_phase_steps: float = 0.45
    """The share of a failed prediction's error that must be a mix of the differences between phases."""
    hindsight_sigmas: float = 3.5
    """By which the old place must fit better before the change, and the new one after it."""
    hindsight_likely: float = 0.85
    """The new answer need only be likely, since the dating tests it again."""
    hindsight_event: int = 48
    """Intervals within which faint changes on one feeder cannot be told to be separate."""


CHANGES = ChangeParameters()
