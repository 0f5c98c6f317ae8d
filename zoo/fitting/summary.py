"""What a fit found, as data and as a short report."""

import math
from typing import Any

from zoo.fitting.race import Race
from zoo.sweeps.scoring import score_trials
from zoo.sweeps.trial import Trial


def summarise(race: Race, winner: str, twin: Trial | None) -> dict[str, Any]:
    entrants, finished = race.state.entrants, race.finished()
    *trials_now, twin_now = score_trials(
        race.folder.evaluation, [*finished.values(), twin or finished[winner]], race.ranking
    ).trials
    trials = dict(zip(finished, trials_now, strict=True))

    def scored(trial: Trial) -> dict[str, Any]:
        figures = {"accuracy": trial.metrics["accuracy"], "score": trial.metrics[race.figure]}
        return {"name": trial.name, **figures, "interval": trial.interval and list(trial.interval)}

    sign = 1 if race.ranking.lower_is_better else -1
    ranked = sorted(trials, key=lambda name: (name != winner, sign * trials[name].metrics[race.figure]))
    results = [{"candidate": name, **scored(trials[name]), "epochs": trials[name].best_epoch} for name in ranked]
    return {
        "metric": race.figure,
        "winner": results[0],
        "held_out": {"questions": len(race.work.val), "photos": len(race.work.val.photos())},
        "blind_twin": twin and scored(twin_now),
        "runners_up": results[1:],
        "with_more_time": [
            {"candidate": name, "minutes": each.needs / 60, "cut_short": each.trial is not None}
            for name, each in sorted(entrants.items(), key=lambda item: item[1].needs)
            if each.reason is None and (each.trial is None or each.epochs is not None)
        ],
        "left_out": [{"candidate": name, "reason": each.reason} for name, each in entrants.items() if each.reason],
    }


def report(summary: dict[str, Any]) -> str:
    winner, twin, held_out = summary["winner"], summary["blind_twin"], summary["held_out"]
    lines = [
        f"Winner: {winner['candidate']}, which is {winner['name']}",
        f"Held-out {summary['metric']}: {_score(winner)}, on {held_out['questions']:,} questions",
        f"Blind twin, which sees no photo: {_score(twin) if twin else 'not trained'}",
        "These questions also chose the winner, which flatters its score a little.",
        "It was then trained again on all rows."
        if summary["refitted"]
        else "It was not trained again, so it has not learnt from those questions.",
        f"This took {summary['minutes']:.1f} minutes, downloads aside.",
    ]
    if twin and twin["score"] >= winner["score"]:
        lines.append("The winner is no better than its blind twin: it may have learned nothing from the photos.")
    sections = {
        "Runners-up; a lower-priority candidate must win by one standard error": [
            f"{each['candidate']}: {_score(each)}" for each in summary["runners_up"]
        ],
        "More time would try": [
            f"{each['candidate']}{' in full' * each['cut_short']}: about {math.ceil(each['minutes']):,} min"
            for each in summary["with_more_time"]
        ],
        "Left out": [f"{each['candidate']}: {each['reason']}" for each in summary["left_out"]],
    }
    for title, items in sections.items():
        lines += ["", f"{title}:", *(f"  {item}" for item in items)] if items else []
    return "\n".join(lines)


def _score(result: dict[str, Any]) -> str:
    ends = result["interval"]
    return f"{result['score']:.1f}" + (f" (95% interval {ends[0]:.1f} to {ends[1]:.1f})" if ends else "")
