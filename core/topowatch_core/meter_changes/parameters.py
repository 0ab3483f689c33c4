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
    beyond_wildest: float = 0.02
    """Errors are clipped at this many scales, so that one spike is not a suspect. This share of the rest
    is kept, so that a meter that has moved outranks the neighbours whose predictions it spoils."""
    standing_rows: int = 48
    standing_scales: float = 2.0
    """An error whose mean over the last block of so many rows was beyond this has a new level, as after a
    move or with a new meter. That level is taken off, or such meters would stay the worst fits for weeks."""
    one_terminal_nats: float = 16.0
    """From this lead one terminal is enough to have a polyphase meter examined."""
    home_leeway: float = 2.5
    """Sites at home lean on the suspect, so one must fit this much better than its prediction to clear it."""
    quick_lead_nats: float = 8.0
    """What the screen's rival must gain under the test's own likelihood,"""
    quick_drift_nats: float = 0.16
    """with this much more for each row where meters are fine,"""
    excuse_nats: float = 3.0
    """and what is taken off there for explaining it by a nuisance."""
    cleared: int = 2 * INTERVALS_PER_DAY
    """For so many intervals after a test has found nothing, the same span must lead by more to be
    tested again."""

    # The change-point test
    fewest_readings: int = 5
    lead_readings: int = 112
    """Before twice the span that looked wrong: enough to know a quiet meter's offset."""
    ranking_readings: int = 96
    rival_places: int = 7
    sites_per_place: int = 5
    """Only the best few sites of the best few places are worth the exact calculation."""
    site_reading_share: float = 0.4
    """In what a meter at a site would read, beside that site's prediction."""
    new_load_variance: float = 6.0
    """What a new charger or new panels may multiply the error's variance by."""
    phase_contrast: tuple[float, float] = 0.4, 1.6
    """The bounds on how far phases differ at one place, over the mean of its cable."""
    most_way: float = 0.65
    """Both predictions err, so a meter that has moved may fit best this share of the way to the new one."""
    part_way: float = 0.3
    """A household whose habits resemble another phase's load drifts this share of the way to that phase."""
    most_part_way_nats: float = 20.0
    """More than this such a resemblance is not seen to gain."""
    part_way_share: float = -4.0
    poor_fit: float = -4.0
    """Log shares: of nuisances that do so, and of predictions that have leant so all along."""
    other_side: float = -5.0
    """Log chance that a meter was on the other side of a switch, which nothing showed while it was closed."""
    beside_tie: float = -2.0
    """And that it is so near a tie that has closed that it now follows the feeder across it."""
    drift_nats: float = 0.02
    """Per reading. No prediction is perfect, so a slight lead that merely goes on for days proves nothing."""
    misled_nats: float = 200.0
    """Against a site whose own meter has stopped following its prediction."""
    failed_variance: float = 4.0
    """A prediction has failed once its error's variance has grown so many times."""
    tap_volts: float = 3.0
    """No gain error shifts a meter this far from its neighbours; another transformer's tap changer does."""

    step_from_readings: int = 370
    """Four days, less a few gaps. A prediction that was fitted on less leans towards a phase by chance."""

    # Priors, as logarithms
    change: float = -14.0
    """Per row, that a meter is reconnected: once in about thirty years."""
    nuisance: float = -11.0
    """The same for anything else that spoils a prediction: a new meter, a charger, panels, a bad
    neighbour."""
    other_phase: float = -1.2
    other_feeder: float = -4.0
    other_transformer: float = -1.5
    phase_and_feeder: float = -2.0
    """The shares of reconnections that go to one given phase, feeder, feeder elsewhere, or change both."""
    same_phase_twice: float = -40.0
    """And that put two terminals on one phase. No fitter does, so the proof must be overwhelming."""
    least_doubt: float = 1e-4
    """The chance that even a sure answer was wrong all along."""
    destination_temper: float = 0.8
    long_lead_nats: float = 60.0
    """A meter never sits exactly at a known site, so differences between near misses are overstated, and
    the more so the more evidence has been added up."""

    # The decision
    alert_nats: float = 5.0
    """Log odds for a change. On top of the priors this asks about 21 nats of the data."""
    follow_nats: float = -6.0
    """From here on a suspect's lead is carried forward, whatever the screen says."""
    sure: float = 0.99
    """For the destination, since a crew sent with the wrong one has been sent in vain."""
    lasting_doubt: float = 0.1
    """The share of the last look's doubt about the destination that the next one keeps at least."""
    placed: float = 0.5
    """The confidence that its old answer needs. What it lacks goes into the odds of having been wrong."""
    trusted: float = 0.9
    """The confidence that a site's answer needs before a meter is said to have joined it."""
    heard_share: float = 0.25
    """And the share of their readings since the change that the sites there must have sent."""
    same_moment: int = 12
    """Intervals within which two changes next to each other are one event."""
    strong_nats: float = 30.0
    overwhelming_nats: float = 50.0
    """Log odds that a household's habits, and a switching nearby, are not seen to reach."""
    gross_variance: float = 10.0
    most_error_left: float = 0.25
    """Of an error of so many times the usual variance, a destination must explain the rest."""
    most_unexplained: float = 0.8
    clock_slips: tuple[int, ...] = -4, -1, 1, 4
    """A destination may leave so much of what is left by no prediction at all, or by its old one moved by
    any of these intervals."""
    turn_sigmas: tuple[float, float] = 7.0, 3.0
    """The second is for a change of phase where own loads give the errors so much memory that
    slopes say less."""
    busy_hours: int = 11
    off_peak_nats: float = 2.0
    """Panels, a charger or a heat pump work for at most so long in a day. So much lead must lie outside."""
    alike_share: float = 0.5
    alike_slope: float = 0.4
    """A neighbour shares a suspect's fate if this much of its error is the suspect's, with this slope."""
    confidence_nats: tuple[float, float] = 3.7, 0.15
    """An alert's stated log odds: the first, plus the second times the model's, which overstates them."""
    main_donor: float = 0.15
    """The weight from which a donor's leaving spoils a prediction."""

    # Laterals, and changes found in hindsight
    lateral_rows: int = 48
    lateral_channels: int = 3
    along_phase_steps: float = 0.45
    """The share of a failed prediction's error that must be a mix of the differences between phases."""
    hindsight_sigmas: tuple[float, float] = 3.5, 1.5
    """By which the old place must fit better before the change, and the new one after it: for a
    meter by itself,
    and for one whose neighbour changed at the same moment."""
    hindsight_search_nats: float = 2.0
    """Taken off for having searched for that moment."""
    hindsight_likely: float = 0.85
    """The new answer need only be likely, since the dating tests it again."""
    hindsight_event: int = 48
    """Intervals within which faint changes on one feeder cannot be told to be separate."""


CHANGES = ChangeParameters()
