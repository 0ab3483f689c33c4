"""The numbers of the prediction stage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PredictionParameters:
    # History
    longest_history_days: int = 27
    """The window needs one day more, for the intervals being judged."""
    survey_readings: int = 1152
    """Per channel, for a pass over the area. More would follow the seasons and the grid less closely."""
    survey_cells: int = 5_000_000
    """And for all channels together, which bounds the memory; but never fewer than for a refit."""
    refit_readings: int = 480
    """For refitting a few transformers."""
    fewest_rows: int = 18
    look_back_rows: int = 288
    long_look_back_rows: int = 480
    """What a test may use, and what it may where errors are so large that proof is slow."""

    # Sampling
    longest_shift_rows: int = 2
    shift_sigmas: float = 4.0
    """By so much a shifted or averaged level must fit a channel better than the level as stamped."""
    shift_correlation: float = 0.4
    """And at least this well."""
    slip_rows: int = 24
    slip_nats: float = 12.0
    """A block of so many rows has slipped if the level, a row off, explains its steps so much better."""
    slip_blocks: int = 3
    """The latest, in any of which a slip says that it goes on: a flat level hides it."""
    snapshot_misfit: float = 0.7
    """Of the misfit of an hour's mean level, that of one quarter's, below which hourly meters sample then."""
    moment_spread: float = 0.18
    """Rows. Daily habits alone make meters seem to sample up to about half as far apart."""
    moment_bins: int = 12
    dip_volts: float = 5.0
    dip_sigmas: float = 12.0
    """A reading that is below the last few by more than both was taken while the home was partly dark."""
    line_steps: float = 1.0
    """Of a meter's resolution: the level's mean bend from which readings on a straight line are made up."""
    copied_days: tuple[int, ...] = 1, 7
    copied_readings: int = 4
    """So many in a row that equal those of so many days before are a head-end's copy."""

    # Neighbours
    donors: int = 16
    """Per prediction. With more, the error of their weights outgrows what they add."""
    fill_donors: int = 8
    candidates: int = 48
    """The nearest sites, among which donors of the right phase and supply are sought."""
    same_phase_from: float = 0.9
    """The confidence from which a channel is predicted from its own phase alone."""
    largest_cluster: int = 12
    cluster_gap: float = 1.4
    """How much farther than a cluster's last member the first other site must be, in variance."""
    centring_rows: int = 48
    """Each block of so many rows is centred by itself, so that a replaced meter's new gain does not count."""
    error_rows: int = 480
    """The latest rows, on which each prediction's usual error is measured."""
    most_silent: float = 0.6
    """The share of sites without a reading beyond which a row is no evidence."""
    dropout_chance: float = 1e-3
    """That a feeder's sites all lose a reading by luck. Below it, such a row is left out of a pass."""
    patchy: float = 0.05
    """The share of gaps from which filling them distorts a covariance."""

    # Noise
    smallest_error_volts: float = 0.01
    """Keeps noise-free data from turning rounding into evidence."""
    noisy_volts: float = 0.11
    coarse_volts: float = 0.2
    """The area's median error from which meters need the long look back, and switches longer steps."""
    own_load_memory: float = 0.35
    """The lag-one correlation from which an error is mostly the household's own load."""

    # Likelihood
    spread_readings: int = 6
    """How far back the running variance of an error looks."""
    offset_readings: tuple[int, int] = 96, 8
    usual_spread_readings: tuple[float, float] = 16.0, 4.0
    """How far back its running offset looks, and what the usual variance weighs beside the running one:
    first for errors that are meter noise, then for those that are the household's own load."""
    adapt_from_readings: int = 6
    mix_spread: float = 0.3
    """When a place begins to learn a mix of its sites, and the prior standard deviation of each
    one's share."""
    gain_volts: float = 0.7
    """How far apart the gain errors of two meters typically put their readings."""

    # Channels that are not sites
    fewest_readings: int = 12
    settled_readings: int = 48
    """A newcomer is placed afresh each day until it has this many, and is watched after that."""
    independent_share: float = 0.25
    most_independent: float = 24.0
    """How many readings count as independent. Beyond that the nearest site's own quirks limit certainty."""
    fair_fit: float = 6.0
    """The mean square error, over that of the usual site, up to which a fit counts in full."""


PREDICTION = PredictionParameters()
