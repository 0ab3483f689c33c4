"""`online`: switch classifiers that go on learning from confirmed states."""

import io
import json
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from topowatch_core.methods.bar_layout import Channel
from topowatch_core.methods.bars import Bar, SwitchEntry, find_bars, logged_states
from topowatch_core.methods.interface import SwitchSample
from topowatch_core.methods.online_bar import Examples, OnlineBar, State, stacked
from topowatch_core.methods.selection import Select
from topowatch_core.methods.steps import Steps
from topowatch_core.methods.switch_model import BarModel
from topowatch_core.records import AreaRecords

DAY = 86_400
TRUSTED_SECONDS = DAY
"""How long a confirmed state is taken to last, and how far back a late confirmation can teach."""


class OnlineSwitches:
    """Learns from the day after each entry of the log and each confirmation in the records.

    A switch stays with the monitor's own method until the UTC midnight after both of its states
    have been learnt. With `start`, models of gap features, it speaks for their switches at once.
    """

    def __init__(
        self, log: Sequence[SwitchEntry] = (), start: Sequence[BarModel] = (), select: Select | None = None
    ) -> None:
        self.log, self.start, self.select = log, start, select
        self.steps, self.day = Steps(), 0
        self.kept: dict[int, NDArray[np.float16]] = {}
        """Time -> the area's steps, for the last day and for every example."""
        self.examples: dict[tuple[str, ...], Examples] = {}
        self.learners: dict[Bar, OnlineBar] = {}
        self.records: AreaRecords | None = None
        self.watched: list[tuple[Bar, list[SwitchEntry], BarModel | None]] = []

    def classify(self, sample: SwitchSample) -> Mapping[str, NDArray[np.floating]]:
        if sample.records is not self.records:
            self._watch(sample.records)
        channels = list(zip(sample.meter_ids, sample.terminals, strict=True))
        steps = self.steps(sample.voltage).astype(np.float16)  # three digits, for half the state
        usable = np.isfinite(steps).any(1) & (self.select(sample.times) if self.select else True)
        opinions: dict[str, NDArray[np.floating]] = {}
        for day in np.unique(sample.times // DAY).tolist():
            if day != self.day:
                self._begin(day)
            rows = np.flatnonzero(usable & (sample.times // DAY == day))
            times = sample.times[rows].tolist()
            self.kept.update({time: steps[row].copy() for time, row in zip(times, rows, strict=True)})
            for bar, entries, start in self.watched:
                for switch_id, closed in self._judge(bar, entries, start, times, channels).items():
                    opinions.setdefault(switch_id, np.full(len(steps), np.nan))[rows] = closed
        return opinions

    def _watch(self, records: AreaRecords) -> None:
        known = [*self.log] + [
            SwitchEntry(switch.switch_id, switch.confirmed_at, switch.state)
            for switch in records.switches
            if switch.state and switch.confirmed_at is not None
        ]
        self.records, self.watched = records, []
        for bar in find_bars(records):
            entries = [entry for entry in known if entry.switch_id in bar.switches]
            start = next((model for model in self.start if set(model.switches) <= set(bar.switches)), None)
            if entries or start or bar.switches in self.examples:
                self.watched.append((bar, entries, start))

    def _begin(self, day: int) -> None:
        self.day = day
        changed = {switches for switches, examples in self.examples.items() if examples.settle()}
        self.learners = {
            bar: learner for bar, learner in self.learners.items() if bar.switches not in changed
        }
        in_use = {time for examples in self.examples.values() for time, _ in examples.learnt}
        oldest = day * DAY - TRUSTED_SECONDS
        self.kept = {time: steps for time, steps in self.kept.items() if time >= oldest or time in in_use}

    def _judge(
        self,
        bar: Bar,
        entries: list[SwitchEntry],
        start: BarModel | None,
        times: list[int],
        channels: list[Channel],
    ) -> dict[str, NDArray[np.float64]]:
        examples = self.examples.setdefault(bar.switches, Examples())
        if bar not in self.learners:
            self.learners[bar] = OnlineBar(bar, examples, self.kept, channels, start)
        learner = self.learners[bar]
        confirmed = self._newly_confirmed(bar, entries, examples)
        visited = sorted({*confirmed, *times})
        features = learner.read(stacked([self.kept[time] for time in visited], len(channels)), channels)
        closed = {}
        for time, row in zip(visited, features, strict=True):
            closed[time] = learner.closed(row)  # before learning: an opinion must not rest on its own label
            if time in confirmed:
                learner.learn(row, confirmed[time])
                examples.learnt.append((time, confirmed[time]))
        return {
            bar.switches[switch]: np.array([closed[time][switch] for time in times])
            for switch in learner.told_apart()
        }

    def _newly_confirmed(self, bar: Bar, entries: list[SwitchEntry], examples: Examples) -> dict[int, State]:
        oldest = max(self.day * DAY - TRUSTED_SECONDS, examples.learnt[-1][0] + 1 if examples.learnt else 0)
        times = np.array([time for time in self.kept if time >= oldest], np.int64)
        age = times[:, None] - np.array([entry.time for entry in entries], np.int64)
        times = times[((age >= 0) & (age < TRUSTED_SECONDS)).any(1)]
        states = logged_states(entries, bar.switches, times)
        return dict(zip(times.tolist(), map(tuple, states.tolist()), strict=True))

    def export(self) -> bytes:
        examples = [(switches, own.learnt, own.settled) for switches, own in self.examples.items()]
        content = io.BytesIO()
        np.savez(
            content,
            notes=np.bytes_(json.dumps({"day": self.day, "times": list(self.kept), "lessons": examples})),
            last=self.steps.last,
            kept=stacked(list(self.kept.values()), len(self.steps.last)),
        )
        return content.getvalue()

    def restore(self, state: bytes) -> None:
        arrays = np.load(io.BytesIO(state), allow_pickle=False)
        notes = json.loads(arrays["notes"].item())
        self.day, self.steps.last = notes["day"], arrays["last"]
        self.kept = dict(zip(notes["times"], arrays["kept"], strict=True))
        self.examples = {
            tuple(switches): Examples([(time, tuple(states)) for time, states in learnt], settled)
            for switches, learnt, settled in notes["lessons"]
        }
        self.learners, self.records = {}, None
