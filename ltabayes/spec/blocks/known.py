"""States that an answer reveals, such as death: it is given in that state, and in no other."""

from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import MISSING, Panel
from ltabayes.data.values import listed
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Block, Request, Scaling
from ltabayes.spec.options import FIRST, Options, Revealing

SILENT = "silent"
"""The topic of a `Scaling` that lists, by revealing answer, the items never answered beside it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Known(Block):
    """A factor of 0 or 1 on the probability of a wave's answers in each state.

    Attributes
    ----------
    silent : dict
        By state, the items that nobody who could be in it has answered, as with the dead. The state
        gives no answer to those, and has no parameters for them.
    exact : list of Revealing
        The states that are recorded the moment that they are entered.
    verified : (item, column), optional
        Where that covariate is 1, or at the `FIRST` visit, the item's level is the state.
    """

    revealing: list[Revealing]
    silent: dict[int, list[str]]
    exact: list[Revealing]
    verified: tuple[str, str] | None
    states: int
    phrases: dict[str, str]

    def possible(self, panel: Panel) -> np.ndarray:
        """Whether the answers leave each state possible, (row, wave, state)."""
        states = np.arange(self.states)
        possible = np.ones((len(panel.ids), panel.n_waves, self.states), dtype=bool)
        for state, item, code in self.revealing:
            answers = answers_to(panel, item)
            possible[answers == code] &= states == state
            possible[..., state] &= (answers == code) | np.isnan(answers)
            for other in self.silent[state]:
                possible[..., state] &= (answers == code) | np.isnan(answers_to(panel, other))
        for state, item, code in self.exact:
            possible[recorded := answers_to(panel, item) == code] &= states == state
            entered = np.logical_or.accumulate(recorded, axis=1)
            possible[..., state] &= entered | ~panel.followed
        if self.verified:
            answers, is_right = answers_to(panel, self.verified[0]), self.is_verified(panel)
            possible[is_right] &= states == answers[is_right, None]
        return possible

    def is_verified(self, panel: Panel) -> np.ndarray:
        """Where an answer is known to be right, (row, wave)."""
        if not self.verified:
            return np.zeros(panel.answers.shape[:2], dtype=bool)
        item, column = self.verified
        named = column in (covariate.name for covariate in panel.covariates)
        flags = panel.covariate(column).values == 1 if named else panel.opening
        return np.asarray(flags & ~np.isnan(answers_to(panel, item)))

    def entries(self, panel: Panel) -> np.ndarray:
        """Whether a wave is the one at which an `exact` state was entered, (row, wave)."""
        found = np.zeros(panel.answers.shape[:2], dtype=bool)
        for _, item, code in self.exact:
            found |= answers_to(panel, item) == code
        return np.asarray(found & (found.cumsum(axis=1) == 1))

    def unexplained(self, panel: Panel) -> Panel:
        """The panel as the families see it: with a gap where an answer is verified."""
        if not self.verified:
            return panel
        answers = panel.answers.copy()
        answers[self.is_verified(panel), panel.item_names.index(self.verified[0])] = MISSING
        return replace(panel, answers=answers)

    def describe(self) -> dict[str, str]:
        return self.phrases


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


def silent_items(options: Options, panel: Panel, earlier: Scaling) -> dict[int, list[str]]:
    """`Known.silent`, from this panel or as an `earlier` model had it."""
    found = {}
    for state, item, code in options.revealing:
        answers = answers_to(panel, item)
        heard = panel.given[(answers == code) | np.isnan(answers)].any(axis=0)
        own = [name for name, some in zip(panel.item_names, heard, strict=True) if not some]
        own = [name for name in own if name != item] * bool((answers == code).any())
        found[state] = earlier.get(SILENT, {}).get(f"{item}={code}", own)
    return found


def known_block(request: Request) -> Known | None:
    """All that the options say about what answers reveal."""
    options, panel, labels = request.options, request.panel, request.coords["state"]
    if not (options.known or options.exact or options.verified):
        return None
    for _, item, code in () if request.scaling else options.revealing:
        if item in panel.numeric and not (answers_to(panel, item) == code).any():
            raise InputError(
                f"No answer to {item!r} is {code:g}. If read_panel was told that this code is "
                "missing, take it off that list."
            )
    revealed = {own.state: own for own in options.revealing}
    if options.misreport is not None:
        for state in np.flatnonzero(options.reports.sum(0) + options.reports.sum(1) == 2).tolist():
            revealed.setdefault(state, Revealing(state, options.reporter.name, state))
    exact = sorted(set(map(options.position, listed(options.exact))))
    for state in set(exact) - revealed.keys():
        raise InputError(
            f"Entry into state {labels[state]} can be timed exactly only if an answer reveals it. "
            "Name that answer in known, or use misreport with no pair for this state or its level."
        )
    for covariate in (own for own in panel.covariates if own.name == options.verified):
        flags = np.nan_to_num(covariate.values)
        refuse(
            {f"verified needs 0 or 1 in {options.verified!r}.": not np.isin(flags, (0, 1)).all()}
        )
    phrases = {
        "known": ", ".join(
            f"state {labels[int(state) - 1]} where {item} is {str(level).removesuffix('.0')}"
            for state, (item, level) in dict(options.known).items()
        ),
        "timed exactly": ", ".join(f"entry into state {labels[state]}" for state in exact),
        "verified": f"answers at the {FIRST} visit"
        if options.verified == FIRST
        else options.verified and f"answers where {options.verified} is 1",
    }
    silent = {f"{item}={code}": request.silent[state] for state, item, code in options.revealing}
    return Known(
        revealing=options.revealing,
        silent=request.silent,
        exact=[revealed[state] for state in exact],
        verified=(options.reporter.name, options.verified) if options.verified else None,
        states=options.states,
        phrases={heading: text for heading, text in phrases.items() if text},
        scaling={SILENT: silent} if silent else {},
    )
