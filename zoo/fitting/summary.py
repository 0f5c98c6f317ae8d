"""What a fit found, as data and as a short report."""

import math
from collections import defaultdict
from typing import Any

from zoo.data.origins import model_labelled_note
from zoo.data.summary import TrainingSummary
from zoo.fitting.choosing import Winner
from zoo.fitting.finishing import Finished
from zoo.fitting.judging import ENOUGH_PHOTOS, Judge, Replies
from zoo.fitting.race import TWIN, Race

_WELL_USED = 0.8
"""With less of its time used, a report says why."""


def summarise(race: Race, finished: Finished) -> dict[str, Any]:
    winner = finished.winner
    judge, entrants, twin = race.judge, race.state.entrants, race.replies.get(TWIN)

    def scored(name: str) -> dict[str, Any]:
        trial = race.trials.get(name)
        about = {"name": trial.name if trial else race.candidates[name].source, "epochs": trial and trial.best_epoch}
        return {"candidate": name, **about, **judge.score(race.replies[name])}

    others = [scored(name) for name in race.replies if name not in (TWIN, winner.label)]
    guess = TrainingSummary.of(race.work.train).guess
    prior = {str(each.id): guess(each.question) for each in judge.val.with_rotations()}
    points, ends = judge.lead(winner.replies, twin or prior)
    waiting = {
        name: each
        for name, each in entrants.items()
        if name != TWIN and each.reason is None and (name not in race.replies or each.epochs is not None)
    }
    minutes = race.state.minutes - race.left / 60
    own = {"candidate": winner.label, "name": finished.name, **judge.score(winner.replies)}
    return {
        "metric": judge.figure,
        "winner": scored(next(iter(winner.shares))) | own,
        "members": dict(finished.members),
        "held_out": {"questions": len(judge.val), "photos": judge.photos(prior)},
        "judged_on": judge.photos(winner.replies),
        "blind_twin": twin and scored(TWIN),
        "prior": judge.score(prior),
        "by_question": _by_question(judge, winner.replies, twin),
        "caution": model_labelled_note(judge.val),
        "lead": {"over": TWIN if twin else "the question prior", "points": points, "interval": ends and list(ends)},
        "runners_up": sorted(others, key=lambda each: each["score"], reverse=not judge.ranking.lower_is_better),
        "with_more_time": [
            {"candidate": name, "minutes": each.needs and each.needs / 60, "cut_short": each.trial is not None}
            for name, each in sorted(waiting.items(), key=lambda item: item[1].needs or math.inf)
        ],
        "left_out": [{"candidate": name, "reason": each.reason} for name, each in entrants.items() if each.reason],
        "refitted": finished.refitted,
        "untrained": _untrained(race, winner, finished),
        "minutes": minutes,
        "unused": None if minutes >= _WELL_USED * race.state.minutes else _why_early(race, finished, bool(waiting)),
    }


def report(summary: dict[str, Any]) -> str:
    winner, twin, asked = summary["winner"], summary["blind_twin"], summary["held_out"]["questions"]
    raced, members = bool(summary["runners_up"]), summary["members"]
    lines: list[str | None] = [
        _verdict(summary),
        summary.get("caution"),
        "",
        f"{'Winner' if raced else 'The only model that ran'}: {winner['candidate']}",
    ]
    if (count := sum(members.values())) > 1:
        lines.append(f"It averages {count} members: {', '.join(f'{n} of {name}' for name, n in members.items())}")
    else:
        lines.append(f"It is {winner['name']}")
    lines += [
        f"Held-out {summary['metric']}: {_score(winner)}, on {winner.get('questions', asked):,} questions",
        f"Blind twin, the same design trained without photos: {_score(twin) if twin else 'not trained'}",
        summary["prior"]
        and f"Question prior, the commonest answer to a question's opening: {_score(summary['prior'])}",
        "These questions also chose the winner, which flatters its score a little." if raced else None,
        summary["untrained"] or "It was then trained afresh on all rows.",
        f"This took {summary['minutes']:.1f} minutes, downloads aside. {summary['unused'] or ''}".strip(),
    ]
    sections = {
        "By question": [
            f"{name}: {_score(each)}" + (f"; the blind twin, {each['blind_twin']:.1f}" if twin else "")
            for name, each in summary.get("by_question", {}).items()
        ],
        "Also tried; a later candidate must win by one standard error": [
            f"{each['candidate']}: {_score(each)}"
            + f", on {each.get('questions', asked):,} of the questions" * (each.get("questions", asked) < asked)
            for each in summary["runners_up"]
        ],
        "More time would try": [
            f"{each['candidate']}{' in full' * each['cut_short']}"
            + (f": about {math.ceil(each['minutes']):,} min" if each["minutes"] else "")
            for each in summary["with_more_time"]
        ],
        "Left out": [f"{each['candidate']}: {each['reason']}" for each in summary["left_out"]],
    }
    for title, items in sections.items():
        lines += ["", f"{title}:", *(f"  {item}" for item in items)] if items else []
    return "\n".join(line for line in lines if line is not None)


def _by_question(judge: Judge, replies: Replies, twin: Replies | None) -> dict[str, dict[str, Any]]:
    """Score each named question apart, since one that is easy can hide one that was not learnt."""
    ids = defaultdict(list)
    for each in judge.val:
        if each.definition and each.definition.name and str(each.id) in replies:
            ids[each.definition.name].append(str(each.id))

    def score(given: Replies, name: str) -> dict[str, Any]:
        return judge.score({each: given[each] for each in ids[name]})

    return {name: score(replies, name) | {"blind_twin": twin and score(twin, name)["score"]} for name in ids}


def _verdict(summary: dict[str, Any]) -> str:
    """Say whether the model reads photos that it has not seen, which matters more than which model won."""
    photos, lead = summary["judged_on"], summary["lead"]
    if photos < ENOUGH_PHOTOS:
        return f"Too few held-out photos to judge this model: {photos:,}, where it takes {ENOUGH_PHOTOS} or more."
    if lead is None:
        return "No blind twin was trained, so it is not known whether this model reads new photos."
    ends = lead["interval"]
    figures = f"it leads {lead['over']} by {lead['points']:+.1f}"
    figures += f" (95% interval {ends[0]:+.1f} to {ends[1]:+.1f})" if ends else ""
    if (ends[0] if ends else lead["points"]) <= 0:
        return f"Nothing shows that this model can read new photos: on {photos:,} that were held out, {figures}."
    opening = "This model reads new photos" if lead["over"] == TWIN else "This model beats guessing"
    return f"{opening}: on {photos:,} that were held out, {figures}."


def _untrained(race: Race, winner: Winner, finished: Finished) -> str | None:
    held_out, first = f"{len(race.work.val):,}", race.trials.get(next(iter(winner.shares)))
    if finished.refitted:
        return None
    if first is None or not first.best_epoch:
        return "It is kept as it came, so it has not learnt from any of your rows."
    if not race.refit_share:
        return f"The {held_out} validation questions were not trained on."
    return f"There was no time to train it again, so the {held_out} held-out questions were not trained on."


def _why_early(race: Race, finished: Finished, waiting: bool) -> str:
    if (count := finished.members.total()) == race.state.most_members:
        model = f"averaging more than {count} members gains next to nothing"
    elif count:
        model = "another member would not have fitted"
    else:
        model = "a model of this kind is not averaged"
    rivals = "the other candidates need more time than was left" if waiting else "every candidate was tried"
    return f"It ended early, since {rivals}, and {model}."


def _score(result: dict[str, Any]) -> str:
    ends = result["interval"]
    return f"{result['score']:.1f}" + (f" (95% interval {ends[0]:.1f} to {ends[1]:.1f})" if ends else "")
