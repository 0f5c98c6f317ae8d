"""The conformance kit: named properties that every part must have, checked offline on its tiny form."""

from zoo.testing.kit import check, parametrize

__all__ = ["check", "parametrize"]
