"""Trying candidates in turn on the same held-out photos, while time remains to finish with the best."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from pydantic import BaseModel

from zoo.data.identity import file_digests
from zoo.errors import WriteError, ZooError
from zoo.evaluation.storing import load_stored
from zoo.fitting.candidates import Candidate
from zoo.fitting.costs import Cost, estimate
from zoo.fitting.judging import ENOUGH_PHOTOS, Judge, Replies, replies_of
from zoo.fitting.mixing import can_average
from zoo.fitting.ready import opened, replies_in_steps
from zoo.model.building import build
from zoo.network.blueprint import Blueprint
from zoo.progress import say
from zoo.storage.job import Job
from zoo.sweeps.inputs import with_inputs
from zoo.sweeps.sweeping import described
from zoo.sweeps.tasks import Task
from zoo.sweeps.trial import Trial
from zoo.sweeps.work import Work, perform

TWIN = "the blind twin"
MOST_MEMBERS = 16
"""The luck of training shrinks as one over the members, so more than this gain next to nothing."""
_SHORTEST = 1 / 3
"""The least share of its schedule that a candidate is worth trying with, unless no other has run."""
_FOR_MEMBERS, _FOR_ENCODING, _FOR_ASKING = 0.4, 0.25, 0.15
"""Shares of the time: kept for an ensemble's members; past which bf16 is tried; for a trained model that is offered."""
_WORTH_OPENING = 20
"""With fewer seconds, a trained model is not downloaded."""


class Entrant(BaseModel):
    """Records a candidate's outcome. One with no trial or replies was left out: for a `reason`, or for want of time."""

    trial: str | None = None
    epochs: int | None = None
    """Set where its schedule was cut short."""
    half: bool = False
    """Whether its frozen encoders compute in bf16."""
    replies: dict[str, str] = {}
    """Of a model that competes as it is."""
    asking: float = 0
    """Seconds that such a model may still be asked for."""
    needs: float | None = None
    """Seconds for its whole schedule, with its twin and its refit, if that was measured."""
    again: float = 0
    """Seconds to train it again, with warm caches."""
    reason: str | None = None


class State(BaseModel):
    minutes: float
    seed: int
    most_members: int
    spent: float = 0
    entrants: dict[str, Entrant] = {}
    refit: bool | None = None


class Race:
    """Trains candidates as the trials of a sweep. Decisions go in the fit's record, so a killed race resumes."""

    def __init__(
        self,
        job: Job,
        work: Work,
        judge: Judge,
        state: State,
        candidates: Sequence[Candidate],
        *,
        named: bool,
        device: torch.device,
        refit: bool,
    ) -> None:
        self.job, self.work, self.folder, self.judge, self.device = job, work, work.folder, judge, device
        self.identity, self.fields = described(work, judge.ranking, work.settings)
        self.refit_share, self.named = refit * (1 + len(work.val) / len(work.train)), named
        self.candidates = {str(each): each for each in candidates}
        self.state = State.model_validate((job.read() or {}).get("race", state))
        entered = [name for name, each in self.state.entrants.items() if each.trial and name in self.candidates]
        self.folder.check(self.identity, None, with_inputs(map(self._planned, entered)))
        self.started = time.monotonic() - state.spent - (self.state.spent if self.state is not state else 0)
        self.trials: dict[str, Trial] = {}
        """Those that have finished."""
        self.replies: dict[str, Replies] = {}

    @property
    def left(self) -> float:
        return self.started + 60 * self.state.minutes - time.monotonic()

    @property
    def grace(self) -> float:
        """Return the seconds by which work under way may overrun, since estimates err."""
        return 6 * self.state.minutes

    def run(self) -> None:
        """Try the candidates that fit the time, and then the blind twin of the best that was trained."""
        costs: dict[str, Cost] = {}
        for name, candidate in self.candidates.items():
            if candidate.as_it_is:
                self._ask(name)
                continue
            if name not in self.state.entrants and (cost := self._cost(name)):
                costs[name] = cost
                self._enter(name, cost, fewest=math.ceil(_SHORTEST * cost.epochs))
            self._train(name)
        for name in sorted(costs, key=lambda name: costs[name].trial(1)):
            if not self.replies and self.state.entrants[name].trial is None:
                self._enter(name, costs[name], fewest=1)
                self._train(name)
        if not self.replies:
            self.job.path.unlink()  # so that the folder can be tried with more time
            raise ZooError(self._why_none())
        if name := self.leader(self._trained()):
            again = self.state.entrants[name].again
            self.state.entrants.setdefault(TWIN, Entrant(again=again))
            self._perform(TWIN, self._planned(name, blind=True), self.left + self.grace - self.refit_share * again)

    def leader(self, contenders: Mapping[str, Replies]) -> str:
        """Return the best of these, if any. A later one must lead by more than a standard error."""
        best = next(iter(contenders), "")
        for name, replies in contenders.items():
            best = name if self.judge.leads(replies, contenders[best], errors=1) else best
        return best

    def averages(self, name: str) -> bool:
        """Say whether this candidate can be a member of an ensemble."""
        trial = self.trials.get(name)
        return trial is not None and self.state.most_members > 1 and can_average(Blueprint.of(trial.qualified))

    def refits(self, names: Sequence[str]) -> bool:
        """Say whether to train these again on all rows, which needs rows to add and time. It is decided once."""
        if self.state.refit is None:
            seconds = self.refit_share * sum(self.state.entrants[name].again for name in names)
            learnt = all(self.trials[name].best_epoch for name in names)  # and none was kept as it started
            self.state.refit = learnt and 0 < seconds <= self.left + 1.5 * self.grace
            self.save()
        return self.state.refit

    def save(self) -> None:
        self.state.spent = time.monotonic() - self.started
        self.job.update(race=self.state.model_dump(mode="json"))

    def _trained(self) -> dict[str, Replies]:
        return {name: self.replies[name] for name in self.trials if name != TWIN}

    def _planned(self, name: str, *, blind: bool = False) -> Trial:
        entrant = self.state.entrants[name]
        return self.candidates[name].trial(self.state.seed, entrant.epochs, half=entrant.half, blind=blind)

    def _enrol(self, trial: Trial, *, retry: bool = False) -> None:
        self.folder.enrol(self.identity, with_inputs([trial]), retry=retry, **self.fields)

    def _cost(self, name: str) -> Cost | None:
        """Time a candidate, and choose bf16 for it where float32 would be slow and bf16 is far quicker."""
        entrant = self.state.entrants[name] = Entrant()
        if self.replies and self.left <= self._reserve():
            return None
        work, candidate = self.work, self.candidates[name]
        with self._recording_failure(entrant):
            given = work.train, work.val, file_digests([*work.train, *work.val]), self.device, work.tiny
            cost = estimate(self._planned(name), *given)
            if cost.encoding > _FOR_ENCODING * max(self.left - self._reserve(), 0) and candidate.may_halve:
                halved = estimate(candidate.trial(self.state.seed, half=True), *given)
                entrant.half = halved.encoding < 0.7 * cost.encoding
                return halved if entrant.half else cost
            return cost
        return None

    def _enter(self, name: str, cost: Cost, fewest: int) -> None:
        def again(epochs: int) -> float:
            return cost.start + epochs * cost.epoch

        def needs(epochs: int, reserve: float = 0) -> float:
            return cost.trial(epochs) + max(reserve, (1 + self.refit_share) * again(epochs))

        entrant, reserve = self.state.entrants[name], self._reserve()
        entrant.needs = needs(cost.epochs)
        if epochs := next((n for n in range(cost.epochs, fewest - 1, -1) if needs(n, reserve) <= self.left), 0):
            entrant.epochs, entrant.again = None if epochs == cost.epochs else epochs, again(epochs)
            entrant.trial = self._planned(name).id
            self._enrol(self._planned(name), retry=True)

    def _train(self, name: str) -> None:
        entrant = self.state.entrants[name]
        if entrant.trial is None:
            return
        if waiting := (trial := self.folder.trial(entrant.trial)).status == "waiting":
            self.save()
            try:
                with self._off_the_clock():
                    build(trial.qualified, tiny=self.work.tiny, device="cpu")
            except ZooError as error:
                self.folder.write(trial.becomes("failed", str(error).partition("\n")[0]))
            else:
                self._announce(name)
        entrant.reason = self._perform(name, trial, self.left + self.grace - self._reserve(members=False)).reason
        if waiting:
            self._conclude(name)

    def _perform(self, name: str, trial: Trial, seconds: float) -> Trial:
        self._enrol(trial)
        work = replace(self.work, deadline=time.monotonic() + seconds)
        perform(work, Task(ids=(trial.id,), wait=True), str(self.device), quiet=True)
        if (trial := self.folder.trial(trial.id)).status == "done":
            self.state.entrants[name].again = (trial.seconds or 0) * 1.15 + 5
            self.trials[name] = trial
            self.replies[name] = replies_of(load_stored(self.folder.evaluation(trial.id)).predictions)
        return trial

    def _ask(self, name: str) -> None:
        """Ask a trained model until its time is up, or until it is clearly behind the leader."""
        if name not in self.state.entrants:
            self.state.entrants[name] = Entrant(asking=self._time_to_ask(name))
        entrant, leader = self.state.entrants[name], self.replies.get(self.leader(self.replies))
        if entrant.asking > 0:
            with self._recording_failure(entrant):
                with self._off_the_clock():
                    model = opened(self.candidates[name], self.device, tiny=self.work.tiny)
                self._announce(name)
                deadline = time.monotonic() + entrant.asking
                for replies in replies_in_steps(model, self.judge, entrant.replies, deadline):
                    entrant.replies, entrant.asking = entrant.replies | replies, deadline - time.monotonic()
                    self.save()
                    enough = self.judge.photos(entrant.replies) >= ENOUGH_PHOTOS / 2
                    if leader and enough and self.judge.leads(leader, entrant.replies, errors=2):
                        break
            entrant.asking, entrant.replies = 0, {} if entrant.reason else entrant.replies
            self._conclude(name)
        if entrant.replies:
            self.replies[name] = entrant.replies

    def _time_to_ask(self, name: str) -> float:
        spare, names = self.left - self._reserve(members=False), list(self.candidates)
        if self.named:  # an equal share with those that follow it
            return max(spare / len({self.candidates[each].source for each in names[names.index(name) :]}) / 2, 1)
        seconds = min(spare, _FOR_ASKING * 60 * self.state.minutes)
        return seconds if seconds >= _WORTH_OPENING or not self.replies else 0

    def _announce(self, name: str) -> None:
        say(f"Trying {name}, with {max(self.left, 0) / 60:.1f} minutes left.")

    def _conclude(self, name: str) -> None:
        self.save()
        entrant = self.state.entrants[name]
        replies = self.replies.get(name, entrant.replies)
        say(f"  {self.judge.figure} {self.judge.score(replies)['score']:.1f}" if replies else f"  {entrant.reason}")

    def _reserve(self, *, members: bool = True) -> float:
        """Return the seconds to keep for the leader's blind twin and refit, and for the members of its ensemble."""
        if not (leader := self.leader(self._trained())):
            return 0
        again = self.state.entrants[leader].again
        ensemble = min(
            _FOR_MEMBERS * 60 * self.state.minutes, self.state.most_members * (self.refit_share or 1) * again
        )
        return max((1 + self.refit_share) * again, ensemble * (members and self.averages(leader)))

    @contextmanager
    def _recording_failure(self, entrant: Entrant) -> Iterator[None]:
        try:
            yield
        except WriteError:
            raise
        except Exception as error:  # one plugin's fault must not end the race
            entrant.reason = str(error).strip().partition("\n")[0] or repr(error)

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
        if waiting := {name: each.needs for name, each in entrants.items() if each.needs and each.reason is None}:
            quickest = min(waiting, key=waiting.__getitem__)
            minutes = math.ceil((waiting[quickest] + time.monotonic() - self.started) / 60)
            lines.append(f"The quickest, {quickest}, needs about {minutes}: give --minutes {minutes}, or fewer photos.")
        return "\n".join([*lines, *(f"  {name}: {each.reason}" for name, each in entrants.items() if each.reason)])
