"""Choosing the winner of a race: one of its candidates, or a mixture of several."""

from collections import Counter
from dataclasses import dataclass

from zoo.fitting.judging import Replies
from zoo.fitting.mixing import Shares, mixture, opinion_of
from zoo.fitting.race import TWIN, Race
from zoo.model.loading import load


@dataclass(frozen=True, kw_only=True)
class Winner:
    label: str
    shares: Shares
    """Of the candidates that it is made of. There is one, unless it is a mixture."""
    replies: Replies


def choose(race: Race) -> Winner:
    """Return the best. A mixture stands before the first of its members, which must beat it by a standard error."""
    val, names = race.work.val, [name for name in race.replies if race.averages(name)]
    joinable = all(len(example.photos) == 1 for example in (*race.work.train, *val))
    opinions = {
        name: opinion_of(load(race.folder.run(race.trials[name].id), device=race.device), val, joinable=joinable)
        for name in (names if names[1:] else ())
    }
    contenders: dict[str, Winner] = {}
    for name, replies in race.replies.items():
        if name == TWIN:  # it may be a member, but a model that never looks is of no use alone
            continue
        if name in opinions:
            family = {other: each for other, each in opinions.items() if opinions[name].mixes_with(each)}
            if list(family)[1:] and next(iter(family)) == name:
                shares, mixed = mixture(family, race.judge, blind=TWIN)
                label = f"an average of {', '.join(list(shares)[:-1])} and {list(shares)[-1]}"
                contenders |= {label: Winner(label=label, shares=shares, replies=mixed)} if len(shares) > 1 else {}
        contenders[name] = Winner(label=name, shares=Counter([name]), replies=replies)
    return contenders[race.leader({label: each.replies for label, each in contenders.items()})]
