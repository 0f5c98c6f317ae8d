"""POPE's figures for yes/no questions (Li et al. 2023), with yes as the positive class."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import zoo

_SCRIPTS_DENIALS = {"No", "no", "not"}
_DENIAL = re.compile(r"\b(?:no|not)\b|n['’]t\b|^\W*(?:false|0)\W*$", re.IGNORECASE)


class Pope(zoo.Metric):
    """Gives pope-f1, -precision, -recall, -accuracy and -yes, in percent, over the yes/no questions.

    Yes is the positive class, and pope-yes is the share of replies that mean it. A reply means no if its first sentence
    has no, not or n't, and otherwise yes. An empty one is wrong. The authors' script takes `NO`, `No!` and an empty
    reply for yes. Where it would misread a reply, pope-script-f1 gives its figure too.
    """

    percent = True

    def score(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> dict[str, float | Sequence[float]]:
        labels = [zoo.normalise_answer(max(answers, key=answers.count)) for answers in references]
        said, by_script = list(map(_meaning, predictions)), list(map(_scripts_meaning, predictions))
        pairs = [pair if pair[1] in ("yes", "no") else None for pair in zip(said, labels, strict=True)]
        f1, precision, recall = _f1(said, labels)
        misread = sum(bool(pair and pair[0] != other) for pair, other in zip(pairs, by_script, strict=True))
        return {
            "pope-f1": f1,
            "pope-precision": precision,
            "pope-recall": recall,
            "pope-accuracy": [100.0 * (pair[0] == pair[1]) if pair else math.nan for pair in pairs],
            "pope-yes": [100.0 * (pair[0] == "yes") if pair else math.nan for pair in pairs],
            **({"pope-script-f1": _f1(by_script, labels)[0], "pope-script-misread": misread} if misread else {}),
        }

    def remarks(self, predictions: Sequence[str], examples: Sequence[zoo.Example]) -> list[str]:
        rule = (
            "POPE's figures cover the yes/no questions. A reply means no if its first sentence has no, not or n't, "
            "and otherwise yes. An empty one is wrong."
        )
        if not (misread := self.score_examples(predictions, examples).get("pope-script-misread")):
            return [f"{rule} Its authors' script reads every reply here in the same way."]
        return [f"{rule} Its authors' script would misread {misread:,} of these replies, and give pope-script-f1."]


def _meaning(reply: str) -> str:
    return "" if not reply.strip() else "no" if _DENIAL.search(reply.partition(".")[0]) else "yes"


def _scripts_meaning(reply: str) -> str:
    return "yes" if _SCRIPTS_DENIALS.isdisjoint(reply.partition(".")[0].replace(",", "").split(" ")) else "no"


def _f1(said: Sequence[str], labels: Sequence[str]) -> tuple[float, float, float]:
    """Return F1, precision and recall."""
    counts = Counter(zip(said, labels, strict=True))
    hits, false_alarms, misses = counts["yes", "yes"], counts["yes", "no"], counts["no", "yes"] + counts["", "yes"]
    shares = (2 * hits, 2 * hits + false_alarms + misses), (hits, hits + false_alarms), (hits, hits + misses)
    f1, precision, recall = (100 * part / whole if whole else math.nan for part, whole in shares)
    return f1, precision, recall
