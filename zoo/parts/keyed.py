"""Records that also read as mappings, which is how transformers, accelerate and Lightning expect batches and losses."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar

Record = TypeVar("Record", bound=type[Any])


class Keyed(Mapping[str, Any]):
    """Base of a dataclass whose fields are its keys."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in fields(self))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: Any) -> Any:
        if key not in iter(self):
            raise KeyError(key)
        return getattr(self, key)


def from_mapping(record: Record) -> Record:
    """Allow `record(mapping)` beside keywords: those libraries rebuild a mapping as `type(data)({...})`."""
    by_keyword, names = record.__init__, {each.name for each in fields(record)}

    @wraps(by_keyword)
    def either(self: Any, entries: Mapping[str, Any] = {}, /, **named: Any) -> None:
        by_keyword(self, **{key: entries[key] for key in entries if key in names}, **named)

    record.__init__ = either
    return record
