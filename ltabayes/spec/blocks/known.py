"""States that an answer reveals, such as death: it is given in that state, and in no other."""

from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.base import Block, Request
from ltabayes.spec.options import Options, Revealing


@dataclass(frozen=True, eq=False, kw_only=True)
class Known(Block):
    """A factor of 0 or 1 on the probability of a wave's answers in each state."""

    revealing: list[Revealing]
    states: int
    phrase: str

    def possible(self, panel: Panel) -> np.ndarray:
        """Whether the answers leave each state possible, (row, wave, state)."""
        possible = np.ones((*panel.answers.shape[:2], self.states), dtype=bool)
        for state, item, code in self.revealing:
            answers = answers_to(panel, item)
            possible[answers == code] &= np.arange(self.states) == state
            possible[..., state] &= (answers == code) | np.isnan(answers)
        return possible

    def describe(self) -> dict[str, str]:
        return {"known": self.phrase}


def answers_to(panel: Panel, item: str) -> np.ndarray:
    """Levels' positions or numbers, (row, wave), with NaN where there is none."""
    if item in panel.numeric:
        return panel.numbers[..., panel.numeric.index(item)]
    levels = panel.answers[..., panel.item_names.index(item)]
    return np.where(levels < 0, np.nan, levels)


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


def known_block(request: Request) -> Known:
    """Answers that no path could give are refused by person."""
    options, panel, labels = request.options, request.panel, request.coords["state"]
    phrase = ", ".join(
        f"state {labels[int(state) - 1]} where {item} is {str(level).removesuffix('.0')}"
        for state, (item, level) in dict(options.known).items()
    )
    known = Known(revealing=options.revealing, states=options.states, phrase=phrase)
    for _, item, code in () if request.scaling else known.revealing:
        if item in panel.numeric and not (answers_to(panel, item) == code).any():
            raise InputError(
                f"No answer to {item!r} is {code:g}. If read_panel was told that this code is "
                "missing, take it off that list."
            )
    reachable = np.ones((1, options.states), dtype=bool)
    for wave, possible in zip(panel.waves, known.possible(panel).swapaxes(0, 1), strict=True):
        if not (some := (reachable := reachable & possible).any(axis=1)).all():
            raise InputError(
                f"No state fits the answers of id {panel.ids[~some][0]} at wave {wave}, given the "
                f"known states ({phrase}) and the moves that are forbidden."
            )
        reachable = reachable @ options.allowed
    return known
