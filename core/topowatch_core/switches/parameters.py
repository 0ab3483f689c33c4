"""The numbers of the stage that judges switches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SwitchParameters:
    # Zones
    most_zones: int = 7
    """Per feeder and phase."""
    largest_zone: int = 5
    zones_under_other_names: int = 2
    """The outermost, for phases of different letters."""
    head_ends: int = 2
    """The outermost zones, whose drop is a head's yardstick. A load on one branch leaves the other still."""
    busbar_members_per_feeder: int = 2
    """So that a busbar's zone does not rest on one feeder."""
    least_confidence: float = 0.8
    """Of a member's phase and feeder."""
    regrouping: int = 288
    """Intervals after a switching until each meter beside it has shown on which side it is."""
    zoning_rows: int = 672
    shallow: float = 0.15
    """Zones with less than this share of their feeder's drop sit by the busbar, where all feeders agree."""

    # A link's likelihood
    longest_lag_rows: int = 8
    """A step is taken from the mean of so many rows before it where meters are coarse, else from the last."""
    steps_per_sample: float = 2.0
    """Steps overlap and have heavy tails, so this many are worth one normal sample."""
    tie_shares: tuple[float, float] = 0.7, 0.04
    head_shares: tuple[float, float] = 25.0, 1.5
    """The gap's variance over the swing's, open and closed, until a link's own history is known."""
    unlearnt_doubt: tuple[float, float] = 0.65, 0.85
    head_doubt: tuple[float, float] = 0.65, 0.8
    learnt_doubt: float = 0.3
    """The standard deviations of those shares' logarithms."""
    hourly_doubt: tuple[float, float] = 0.4, 1.0
    """How much more the shares vary between the hours of a day than between days: of a tie, and of a head."""
    closed_tail: float = 20.0
    """The degrees of freedom of a closed share's logarithm."""
    contrast: float = 6.0
    """The least that moving a switch is taken to change its share by."""
    most_closed_share: float = 0.12
    """What a closed tie leaves of a gap beyond this share of the swing is noise, which does not grow."""
    level_weight: float = 0.8
    """What the gap's mean counts for beside its steps. The three phases' means err together."""
    drop_weight: float = 0.3
    """Of a closed gap's share of an unusual drop. An opening shifts the drop too, and must still show."""
    gain_volts: float = 0.6
    """How far from zero the meters' gain errors leave a closed gap."""
    drift_volts: float = 0.1
    rearranged_volts: tuple[float, float] = 1.0, 0.4
    """How far a gap's mean strays beyond its history: always, and (open, closed) after a switching nearby."""
    usual_scatter: float = 1.5
    """Members of a zone that disagree by more than so many times the usual variance add to its noise."""
    most_nats_per_phase: float = 11.0
    """One phase alone cannot carry an alert, since one meter's move could explain it."""
    most_nats_to_stay: float = 5.0
    """Per phase, for the state believed. A flip may not show on one whose meters are far from the switch."""
    other_names_nats: float = -5.0
    """That a tie joins phases of different letters, where both transformers' records name them."""
    learn_from_rows: int = 24
    locate_from_rows: int = 120
    """For judging a link at all, and for telling which of its pairs has the switch between them."""

    # Dating
    open_memory: float = 0.8
    least_open_variance: float = 1.5
    """An open gap's correlation from row to row, and its variance over a closed one's at night."""

    # The watch
    suspect_nats: float = 4.0
    switching_prior: float = -10.5
    """Log chance per row that a district is rearranged: once a year."""
    further_switch_nats: float = -1.0
    follow_on_nats: float = 2.0
    """A ring that has just been closed is usually opened elsewhere at once."""
    sure_nats: float = 6.0
    nats_without_spike: float = 0.0
    """The log odds that a flip needs, and those that it needs without its wildest row."""
    one_operation: int = 16
    """Intervals. The second half of a transfer may be dated a little apart from the first."""

    # The pass
    block_rows: int = 8
    unproved_rows: int = 192
    """The newest rows may hold a switching that is not proved yet, so a pass learns nothing from them."""
    record_nats: float = 1.2
    known_nats: float = 6.0
    """The prior for a state from its record, and from the field or from having long been clear."""
    head_nats: tuple[float, float] = -0.5, 3.0
    """The range of what a head link says by itself: a long unmetered cable looks like an open switch."""
    loop_nats: float = 0.5
    """The most that a link on a loop within a circuit says for closed: its sides share most of their drop."""
    established: float = 0.99
    establish_from_rows: int = 256
    """A state this sure after this many rows is no longer a matter of opinion."""
    overturning: float = 0.999
    """What a pass needs to overturn such a state."""

    # A classifier's verdicts
    most_verdict_nats: float = 2.0
    """Per interval. Classifiers are often certain and wrong, and for hours on end."""
    verdict_alert_nats: float = 36.0
    verdicts_per_sample: float = 6.0
    """Successive verdicts err together, so this many are worth one independent one."""


SWITCHES = SwitchParameters()
