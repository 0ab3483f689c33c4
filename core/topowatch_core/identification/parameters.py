"""The numbers of the stage that places channels."""

from dataclasses import dataclass

from topowatch_core.readings import INTERVALS_PER_DAY


@dataclass(frozen=True)
class IdentificationParameters:
    settling: int = 3 * INTERVALS_PER_DAY // 2
    """A transformer's answers stand until it has this many intervals in its new arrangement."""
    overturning: float = 0.8
    """The confidence with which a pass on those few must speak against an earlier answer."""
    changed_nats: float = 6.0
    """The prior on the place that a change alert gave, instead of the record."""
    trend_rows: int = 3
    """On either side. Slow patterns are alike everywhere; quick ones belong to one cable."""
    most_landmarks: int = 800
    """Channels that are grouped with dense algebra. Any others take after the nearest of these."""
    busbar_volts: float = 0.05
    """Quick movements of a drop that are smaller than this cannot tell one feeder from another
    within hours."""

    timing_excess: float = 0.15
    """Groups count for nothing if so many more of their pairs sample alike than chance would have it."""
    lag_correlation: tuple[float, float] = 0.1, 0.25
    """Of two groups' gap with the level's lean, beyond chance: what habits reach, and what is surely lag."""

    # Transformers
    agreeing_neighbours: int = 4
    agreed_nats: float = 12.0
    """For a record that so many of the nearest sites share. Any other site is tested by itself."""
    transformer_record_nats: float = 3.0
    switched_nats: float = 20.0
    """For the switches' word, where a section's history is partly that of another transformer."""
    transformer_rounds: int = 4
    transformer_donors: int = 10
    large_transformer: int = 20
    """Sites. With fewer, a transformer's own may see their busbar worse than a stranger's do."""
    shared_habits: tuple[float, float] = 0.015, 0.04
    """The share of a site's variance that similar households on another transformer may explain: of its
    steps, and of a polled meter's slower movements."""
    busbar_blur: float = 2.0
    """How much worse its donors may see a busbar than if their own movements were independent."""
    close_fit_nats: float = 8.0
    """For fitting one transformer as closely as its own sites do, and the other far worse."""
    transformer_nats_per_sigma: float = 1.5
    transformer_rows: int = 96
    """Twenty donors fit fewer rows by chance, so that test then counts for less, in proportion."""
    tap_volts: float = 3.0
    tap_nats: float = 12.0
    """Against a transformer whose level has stepped this far from a site's."""

    # Phases
    phase_nats_per_sigma: float = 3.0
    branch_nats_per_sigma: float = 2.2
    """Log odds per standard error of a correlation. Linear, not square, since most error is not sampling."""
    damped_share: float = 1 / 3
    """Of a branch's evidence. The rest is from plain correlations."""
    slow_share: float = 0.45
    """Of polled meters' covariance. The rest is from their quick movements."""
    phase_starts: int = 4
    """Fresh starting points of the search, besides the records and the last answer."""
    opposition: float = 0.75
    """What strong opposition between two channels, which means one cable, adds to their being apart."""
    record_pull: float = 0.2
    """A channel's own neighbours pull with about 1, so records only tip a balance."""
    crowded: float = 1.4
    """The largest group over the smallest, from which their channels are weighted."""
    untied_share: float = 0.25
    """With fewer channels on polyphase meters, a crowded phase may be taken for two."""
    borne_out: tuple[float, float] = 0.75, 0.88
    """The agreement with the records, or with plain clustering, from which no other grouping is tried.
    Behind service transformers even the true one has much discord, since like households go together."""
    discord: tuple[float, float, float] = 0.003, 0.02, 0.04
    """From which other groupings are tried; from which they are in doubt; and from which in full doubt."""
    less_discord: float = 0.9
    """The share of its discord that a rival grouping must stay under."""
    discord_doubt: float = 0.05
    """The chance of being wrong in that full doubt, where no record bears the groups out."""
    nats_per_day: tuple[float, float] = 2.0, 3.5
    tied_share: float = 0.1
    """A day or two of weather and habits can mislead the whole grouping, whatever its own statistics say.
    Less so where this share of the channels are of polyphase meters, which hold the groups apart."""
    flip_doubt: float = 0.03
    flip_from_rows: int = 500
    """The chance that an answer is wrong after all, if the last pass was sure of another. Real meters'
    errors drift with the season, which no one pass can see. With fewer rows, more of them explain a flip."""
    one_phase_correlation: tuple[float, float] = 0.62, 0.9
    """From which two groups are likelier one phase than two: beside other transformers' level, and
    with none."""
    one_phase_nats: tuple[float, float] = 12.0, 4.0
    """Per unit of that correlation's Fisher transform."""
    enough_meters: int = 36
    """Fewer show their busbar poorly if the area has no other transformer, and their odds count for less."""
    few_channels: tuple[int, int] = 16, 30
    """Very few and few: so many are also grouped by plain clustering."""
    agreed_phase_nats: tuple[float, float] = 4.5, 3.0
    disputed_phase_nats: float = 1.5
    """The most for a channel if the two differ anywhere: where they agree on it, among few and among very
    few; and where they do not."""
    cluster_nats: float = 5.0
    """For a channel's group, where plain clustering has found a phase that the search had missed."""
    small_transformer: int = 10
    """Meters. A transformer with more is less and less likely to have one phase."""

    # Phase names
    clear_majority: float = 0.97
    many_records: int = 15
    field_nats: float = 5.0
    """The weight of one confirmation in the field."""
    most_record_nats: tuple[float, float] = 15.0, 6.0
    """What all records together weigh against one meter's confirmation, which may be a slip, and against
    more."""

    # Feeders
    feeder_record_is_right: float = 0.92
    keep_nats: float = 0.5
    """A slight preference for the last answer, so that a meter beside the busbar does not flicker."""
    ridge: float = 5.0
    """Between plain and partial correlation: enough of the latter to discount similar loads elsewhere."""
    feeder_nats_per_sigma: float = 1.5
    feeder_vote_nats: float = 7.0
    smallest_feeder: int = 4
    """Meters. Without records, a smaller group is more likely a few meters next to the busbar."""
    same_feeder_correlation: float = 0.1
    """Where nothing gives the number of feeders, groups are merged while their drops correlate this much."""
    series_share: float = 0.6
    series_nats: float = 1.0
    """Two feeders that share so much of their drops are sections of one cable, and voltage says no more
    than this for either."""
    polled_feeder_nats: tuple[float, float] = 6.0, 15.0
    """The usual meter's lead for its group, at which polled meters' groups are no feeders, and surely are."""
    unknown_count_certainty: float = 0.8
    """Without records or a switch table, a branch cannot be told from a feeder."""

    # Channels that are not sites
    newcomer_record_nats: float = 2.5
    beside_busbar_trust: float = 0.9
    """That a channel which reads like a site beside the busbar is on that site's feeder."""

    # Outsiders
    poor_fit: float = 2.5
    no_fit: float = 8.0
    """A site's prediction error over the area's usual one: worth a look, and beyond any service cable."""
    most_explained: float = 0.35
    """The share of its movement that the neighbours of an outsider may explain by chance."""
    outsider_prior: tuple[tuple[float, ...], tuple[float, ...]] = (1.2, 2.5, 8.0), (-7.5, -4.0, -1.0)
    """Log odds from that error alone: at these sizes of it, so many. One below the first is not tested.
    Among noisy meters a stranger's error hardly stands out."""
    stranger_slope: tuple[float, float] = 0.2, 0.12
    """How far a stranger moves with the phase that it follows most, and the spread of that."""
    outsider_from: float = 0.9
    """The chance from which it is reported."""


IDENTIFICATION = IdentificationParameters()
