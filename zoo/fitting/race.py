"""Trying candidates in turn on the same held-out photos, while time remains to finish with the winner."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from pydantic import BaseModel

from zoo.data.identity import file_digests
from zoo.errors import WriteError, ZooError
from zoo.evaluation.ranking import Ranking
from zoo.fitting.candidates import Candidate, candidates
from zoo.fitting.costs import Cost, estimate
from zoo.model.building import build
from zoo.progress import say
from zoo.storage.job import Job
from zoo.sweeps import effects
from zoo.sweeps.inputs import with_inputs
from zoo.sweeps.scoring import score_trials
from zoo.sweeps.sweeping import described
from zoo.sweeps.tasks import Task
from zoo.sweeps.trial import Trial
from zoo.sweeps.work import Work, perform

_SHORTEST = 1 / 3
"""The least share of its schedule that a candidate is worth trying with, unless no other has run."""


class Entrant(BaseModel):
    """Records a candidate's outcome. One with no trial was left out: for a `reason`, or for want of time."""

    trial: str | None = None
    epochs: int | None = None
    """Set where its schedule was cut short."""
    needs: float = 0
    """Seconds for its whole schedule, with its twin and its refit."""
    again: float = 0
    """Seconds to train it again, with warm caches."""
    reason: str | None = None


class State(BaseModel):
    minutes: float
    seed: int
    spent: float = 0
    entrants: dict[str, Entrant] = {}
    refit: bool | None = None


class Race:
    """Tries candidates in turn as the trials of a sweep. Decisions go in the fit's record, so a killed race resumes."""

    def __init__(
        self, job: Job, work: Work, ranking: Ranking, state: State, *, device: torch.device, refit: bool
    ) -> None:
        self.job, self.work, self.folder, self.ranking, self.device = job, work, work.folder, ranking, device
        self.identity, self.fields = described(work, ranking, work.settings)
        self.refit_share, self.figure = refit * (1 + len(work.val) / len(work.train)), ranking.figure(work.val)
        self.candidates = {str(each): each for each in candidates()}
        self.state = State.model_validate((job.read() or {}).get("race", state))
        self.folder.check(self.identity, None, with_inputs(each.trial(state.seed) for each in self._entered()))
        self.started = time.monotonic() - state.spent - (self.state.spent if self.state is not state else 0)

    @property
    def left(self) -> float:
        return self.started + 60 * self.state.minutes - time.monotonic()

    def run(self) -> str:
        """Try the candidates that fit the time, and return the winner's name."""
        costs: dict[str, Cost] = {}
        for name, candidate in self.candidates.items():
            if name not in self.state.entrants and (cost := self._cost(candidate)):
                costs[name] = cost
                self._enter(candidate, cost, fewest=math.ceil(_SHORTEST * cost.epochs))
            self._compete(name)
        for name in sorted(costs, key=lambda name: costs[name].trial(1)):
            if not self.finished() and self.state.entrants[name].trial is None:
                self._enter(self.candidates[name], costs[name], fewest=min(1, costs[name].epochs))
                self._compete(name)
        if (winner := self.leader()) is None:
            self.job.path.unlink()  # so that the folder can be tried with more time
            raise ZooError(self._why_none())
        return winner

    def finished(self) -> dict[str, Trial]:
        trials = {name: self.folder.trial(each.trial) for name, each in self.state.entrants.items() if each.trial}
        return {name: trial for name, trial in trials.items() if trial.status == "done"}

    def leader(self, *, trained: bool = False) -> str | None:
        """Return the best candidate so far. A later one must lead by more than a standard error."""
        trials = {name: trial for name, trial in self.finished().items() if not (trained and trial.zero_shot)}
        best, scored = (
            next(iter(trials), None),
            score_trials(self.folder.evaluation, list(trials.values()), self.ranking),
        )
        sign = -1 if self.ranking.lower_is_better else 1
        for name, trial in trials.items():
            gain = sign * (scored.sums[trial.id] - scored.sums[trials[best or name].id])
            lead, ends = effects.estimate([{trial.seed: gain}], scored.questions)
            if lead > ((ends[1] - ends[0]) / 4 if ends else 0):
                best = name
        return best

    def blind_twin(self) -> Trial | None:
        """Train the best trained candidate again without photos, and return that trial if it finishes."""
        if (name := self.leader(trained=True)) is None:
            return None
        entrant = self.state.entrants[name]
        twin = self.candidates[name].trial(self.state.seed, entrant.epochs, blind=True)
        twin = self._perform(twin, self.left + self.grace - self.refit_share * entrant.again)
        return twin if twin.status == "done" else None

    @property
    def grace(self) -> float:
        """Return the seconds by which work under way may overrun, since estimates err."""
        return 6 * self.state.minutes

    def refits(self, winner: str) -> bool:
        """Say whether to retrain the winner on all rows, which needs rows to add and time. It is decided once."""
        if self.state.refit is None:
            seconds = self.refit_share * self.state.entrants[winner].again
            learnt = self.finished()[winner].best_epoch != 0  # and was not kept as it started
            self.state.refit = learnt and 0 < seconds <= self.left + 1.5 * self.grace
            self.save()
        return self.state.refit

    def save(self) -> None:
        self.state.spent = time.monotonic() - self.started
        self.job.update(race=self.state.model_dump(mode="json"))

    def _enrol(self, trials: list[Trial], *, retry: bool = False) -> None:
        self.folder.enrol(self.identity, with_inputs(trials), retry=retry, **self.fields)

    def _entered(self) -> list[Candidate]:
        entrants = self.state.entrants
        return [each for name, each in self.candidates.items() if name in entrants and entrants[name].trial]

    def _cost(self, candidate: Candidate) -> Cost | None:
        if self.left <= 0 and self.finished():
            self.state.entrants[str(candidate)] = Entrant(reason="No time was left to measure it.")
            return None
        try:
            trial = candidate.trial(self.state.seed)
            return estimate(
                trial,
                self.work.train,
                self.work.val,
                file_digests([*self.work.train, *self.work.val]),
                self.device,
                self.work.tiny,
            )
        except WriteError:
            raise
        except Exception as error:  # one plugin's fault must not end the race
            self.state.entrants[str(candidate)] = Entrant(reason=str(error).strip().partition("\n")[0] or repr(error))
            return None

    def _enter(self, candidate: Candidate, cost: Cost, fewest: int) -> None:
        def again(epochs: int) -> float:
            return 0 if candidate.zero_shot else cost.start + epochs * cost.epoch

        def needs(epochs: int, reserve: float = 0) -> float:
            return cost.trial(epochs) + max(reserve, (1 + self.refit_share) * again(epochs))

        entrant, reserve = Entrant(needs=needs(cost.epochs)), self._reserve()
        epochs = next((n for n in range(cost.epochs, fewest - 1, -1) if needs(n, reserve) <= self.left), None)
        if epochs is not None:
            entrant.epochs, entrant.again = None if epochs == cost.epochs else epochs, again(epochs)
            entrant.trial = candidate.trial(self.state.seed, entrant.epochs).id
            self._enrol([candidate.trial(self.state.seed, entrant.epochs)], retry=True)
        self.state.entrants[str(candidate)] = entrant

    def _compete(self, name: str) -> None:
        entrant = self.state.entrants[name]
        if entrant.trial is None or (trial := self.folder.trial(entrant.trial)).status != "waiting":
            return
        self.save()
        try:
            with self._off_the_clock():
                build(trial.qualified, tiny=self.work.tiny, device="cpu")
        except ZooError as error:
            self.folder.write(trial := trial.becomes("failed", str(error).partition("\n")[0]))
        else:
            say(f"Trying {name}, with {max(self.left, 0) / 60:.1f} minutes left.")
            trial = self._perform(trial, self.left + self.grace - self._reserve())
        entrant.reason, entrant.again = trial.reason, 0 if trial.zero_shot else (trial.seconds or 0) * 1.15 + 5
        self.save()
        say(f"  {trial.reason}" if trial.reason else f"  {self.figure} {trial.metrics.get(self.figure, math.nan):.1f}")

    def _perform(self, trial: Trial, seconds: float) -> Trial:
        self._enrol([trial])
        work = replace(self.work, deadline=time.monotonic() + seconds)
        perform(work, Task(ids=(trial.id,), wait=True), str(self.device), quiet=True)
        return self.folder.trial(trial.id)

    def _reserve(self) -> float:
        """Return the seconds to keep for the leader's blind twin and refit."""
        leader = self.leader(trained=True)
        return (1 + self.refit_share) * self.state.entrants[leader].again if leader else 0

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        """Stop the race's clock within this block, as for downloads."""
        start = time.monotonic()
        try:
            yield
        finally:
            self.started += time.monotonic() - start

    def _why_none(self) -> str:
        entrants = self.state.entrants
        lines = [f"No candidate could be trained in {self.state.minutes:g} minutes."]
        if waiting := [name for name, each in entrants.items() if each.reason is None]:
            quickest = min(waiting, key=lambda name: entrants[name].needs)
            minutes = math.ceil((entrants[quickest].needs + time.monotonic() - self.started) / 60)
            lines.append(f"The quickest, {quickest}, needs about {minutes}: give --minutes {minutes}, or fewer photos.")
        return "\n".join([*lines, *(f"  {name}: {each.reason}" for name, each in entrants.items() if each.reason)])
