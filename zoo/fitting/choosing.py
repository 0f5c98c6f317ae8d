"""Choosing the winner of a race: one of its candidates, or a mixture of several."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from zoo.fitting.judging import Replies
from zoo.fitting.mixing import Opinion, Shares, mixed_replies, mixture, opinion_of
from zoo.fitting.race import TWIN, Race
from zoo.model.loading import load


@dataclass(frozen=True)
class Winner:
    shares: Shares
    """Of the candidates that it is made of. There is one, unless it is a mixture."""
    race: Race
    opinions: Mapping[str, Opinion]

    @property
    def label(self) -> str:
        *others, last = self.shares
        return f"an average of {', '.join(others)} and {last}" if others else last

    @cached_property
    def replies(self) -> Replies:
        if len(self.shares) == 1:
            return self.race.replies[self.label]
        return mixed_replies(self.opinions, self.race.work.val, self.shares)


def choose(race: Race) -> Winner:
    """Return the best. A mixture stands before the first of its members, which must beat it by a standard error."""
    val, names = race.work.val, [name for name in race.replies if race.averages(name)]
    joinable = all(len(example.photos) == 1 for example in (*race.work.train, *val))
    opinions = {
        name: opinion_of(load(race.folder.run(race.trials[name].id), device=race.device), val, joinable=joinable)
        for name in (names if names[1:] else ())
    }
    mixtures: list[Shares] = []
    for name in race.replies:
        if name == TWIN:  # it may be a member, but a model that never looks is of no use alone
            continue
        if name in opinions:
            family = {other: each for other, each in opinions.items() if opinions[name].mixes_with(each)}
            if list(family)[1:] and next(iter(family)) == name:
                mixtures.append(mixture(family, race.judge, blind=TWIN))
        mixtures.append(Counter([name]))
    contenders = {(each := Winner(shares, race, opinions)).label: each for shares in mixtures}
    return contenders[race.leader({label: each.replies for label, each in contenders.items()})]
