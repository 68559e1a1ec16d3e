"""States that an answer reveals, such as death: it is given in that state, and in no other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.base import Scaling
from ltabayes.spec.blocks.masks import Mask, answers_to, only
from ltabayes.spec.options import Options, Revealing

SILENT = "silent"
"""The topic of a `Scaling` that lists, by revealing answer, the items never answered beside it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Known(Mask):
    """`silent` lists, by state, the items to which it gives no answer but its own.

    They are its own item, and any that nobody who could be in the state has answered, as with the
    dead. It has no parameters for them.
    """

    revealing: list[Revealing]
    silent: dict[int, list[str]]

    def narrow(self, panel: Panel, possible: np.ndarray) -> None:
        for state, item, code in self.revealing:
            only(possible, revealed := answers_to(panel, item) == code, state)
            for other in self.silent[state]:
                possible[..., state] &= revealed | np.isnan(answers_to(panel, other))


def with_codes(options: Options, panel: Panel) -> Panel:
    """The panel, whose `codes` are the numbers that reveal a state. The reader's must do so."""
    codes: dict[str, list[float]] = {}
    for _, item, code in options.revealing:
        if item in panel.numeric:
            codes[item] = sorted([*codes.get(item, []), code])
    for item in panel.codes.keys() & panel.numeric:
        for code in set(panel.codes[item]) - set(codes.get(item, ())):
            if (answers_to(panel, item) == code).any():
                raise InputError(
                    f"{code:g} marks a state in {item!r}. Say which, with known={{STATE: "
                    f"({item!r}, {code:g})}} (--known), or read it as missing."
                )
    return panel if codes == panel.codes else replace(panel, codes=codes)


def known_block(options: Options, panel: Panel, earlier: Scaling, labels: list[Any]) -> Known:
    """What is silent follows from this panel, or stays as an `earlier` model had it."""
    silent, scaling = {}, {}
    for state, item, code in options.revealing:
        answers = answers_to(panel, item)
        if not (occurs := (answers == code).any()) and item in panel.numeric and not earlier:
            raise InputError(
                f"No answer to {item!r} is {code:g}. If read_panel was told that this code is "
                "missing, take it off that list."
            )
        heard = panel.given[(answers == code) | np.isnan(answers)].any(axis=0) | ~occurs
        own = [name for name, some in zip(panel.item_names, heard, strict=True) if not some]
        key = f"{item}={code}"
        silent[state] = scaling[key] = earlier.get(SILENT, {}).get(key, [item, *own])
    phrase = ", ".join(
        f"state {labels[int(state) - 1]} where {item} is {str(level).removesuffix('.0')}"
        for state, (item, level) in dict(options.known).items()
    )
    return Known(
        revealing=options.revealing,
        silent=silent,
        phrases={"known": phrase},
        scaling={SILENT: scaling},
    )
