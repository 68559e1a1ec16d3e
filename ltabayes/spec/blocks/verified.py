"""Answers that are known to be right, though the same item can be misreported at other times."""

from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.panel import MISSING, Panel
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Request
from ltabayes.spec.blocks.masks import Mask, only
from ltabayes.spec.options import FIRST


@dataclass(frozen=True, eq=False, kw_only=True)
class Verified(Mask):
    """The level of an `item`, by position, is the state where the covariate `flag` is 1.

    With no flag, that is at each person's first visit or wave.
    """

    item: int
    flag: str | None

    def where(self, panel: Panel) -> np.ndarray:
        """(row, wave)."""
        flags = panel.covariate(self.flag).values == 1 if self.flag else panel.opening
        return np.asarray(flags & (panel.answers[..., self.item] != MISSING))

    def narrow(self, panel: Panel, possible: np.ndarray) -> None:
        only(possible, where := self.where(panel), panel.answers[where, self.item])

    def unexplained(self, panel: Panel) -> Panel:
        answers = panel.answers.copy()
        answers[self.where(panel), self.item] = MISSING
        return replace(panel, answers=answers)

    def amend(self, panel: Panel, states: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
        np.copyto(arrays["answers"][..., self.item], states, "unsafe", self.where(panel))


def verified_block(request: Request) -> Verified:
    """For the item that `misreport` is about."""
    options, panel = request.options, request.panel
    flag, phrase = None, f"answers at the {FIRST} visit"
    for covariate in (own for own in panel.covariates if own.name == options.verified):
        flag, phrase = covariate.name, f"answers where {covariate.name} is 1"
        is_flag = np.isin(np.nan_to_num(covariate.values), (0, 1)).all()
        refuse({f"verified needs 0 or 1 in {flag!r}.": not is_flag})
    item = panel.items.index(options.reporter)
    return Verified(item=item, flag=flag, phrases={"verified": phrase})
