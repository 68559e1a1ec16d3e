"""A model and its data as the kernels see them: a prefix tree whose nodes point into a table.

The *table* is one vector: `theta`, then a few constants, then the rows that covariates tilt.
The tree has a node for each distinct beginning of a history, so people who begin alike share
their forward messages. A node knows where its transition matrix and its answers' probabilities
lie in the table, and nothing about the blocks that put them there.

Stayers and the random intercept mix the chain over *classes* of people. Each class has its own
copy of the tree, and the copies meet only at the leaves.
"""

from dataclasses import dataclass, field

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.histories import distinct_rows
from ltabayes.data.limits import MAX_MESSAGES
from ltabayes.exact.arrays import Answers, Blocks, Measures, Tree, Work
from ltabayes.exact.layout import Layout, build_layout
from ltabayes.exact.tilts import Regression, stack_regressions
from ltabayes.spec.model import LTA
from ltabayes.spec.probabilities import by_slot, measurement_slot, trait_nodes
from ltabayes.spec.variables import with_dims


@dataclass(frozen=True, eq=False)
class Trellis:
    """Everything that is fixed while a model is fitted."""

    model: LTA
    layout: Layout
    tree: Tree
    blocks: Blocks
    blank_table: np.ndarray

    def new_work(self) -> Work:
        """Fresh arrays to compute in."""
        states, nodes = self.model.states, len(self.tree.parent)
        symbols = len(self.blocks.answers.response)
        return Work(
            table=self.blank_table.copy(),
            counts=np.zeros_like(self.blank_table),
            chance=np.zeros(self.blocks.answers.chance_at.shape),
            emission=np.zeros((symbols, states)),
            emission_scale=np.zeros(symbols),
            alpha=np.zeros((nodes, states)),
            alpha_scale=np.zeros(nodes),
            likelihood=np.zeros(len(self.tree.leaf)),
            likelihood_scale=np.zeros(len(self.tree.leaf)),
            people=np.zeros((nodes, states)),
            symbol_people=np.zeros((symbols, states)),
            moments=np.zeros((len(self.layout.prior.gaussians), 3)),
            scratch=np.zeros((2, len(self.tree.class_at) * states)),
        )


@dataclass
class _Table:
    """The table's map, while blocks are still claiming room in it."""

    layout: Layout
    size: int
    regressions: list[Regression] = field(default_factory=list)

    def claim(self, count: int, width: int) -> np.ndarray:
        """The starts of `count` new stretches of `width` entries."""
        self.size += count * width
        return self.size - width * np.arange(count, 0, -1)


def build_trellis(model: LTA, all_waves: bool = False) -> Trellis:
    """Index a model's data. A history ends at its last answer, unless `all_waves`."""
    layout, panel, rows = build_layout(model), model.panel, model.histories.rows
    last = np.maximum(panel.last_wave[rows], panel.n_waves - 1 if all_waves else 0)
    alive = np.arange(panel.n_waves) <= last[:, None]  # (history, wave)
    history, wave = np.nonzero(alive)
    row = rows[history]

    table = _Table(layout, layout.size)
    identity = int(table.claim(1, model.states**2)[0])
    one, zero = identity, int(table.claim(1, 1)[0])
    step = np.empty(len(row), dtype=np.int64)
    step[wave == 0] = _initial_steps(model, table, rows)
    if (moved := wave > 0).any():
        step[moved] = _transition_steps(model, table, row[moved], wave[moved] - 1)

    slot = measurement_slot(model, model.design.group[row], wave)
    given = panel.answers[row, wave], panel.measures[row, wave]
    example, symbol = distinct_rows(slot.astype(np.int32), *given)
    answers = _answers(model, table, slot[example], given[0][example], one, zero)
    measures = _measures(model, layout, slot[example], given[1][example])

    codes = np.full(alive.shape, -1)
    codes[alive] = step * len(example) + symbol
    parent, code, leaf, n_roots = _prefix_tree(codes, last)
    step, symbol = np.divmod(code, len(example))

    # The class is the minor axis of the nodes, so that the roots still come first.
    stays, trait, class_weight = person_classes(model)
    n_classes, copy = len(stays), np.arange(len(stays))
    if len(parent) * n_classes * model.states > MAX_MESSAGES:
        raise InputError(
            f"This model needs {len(parent) * n_classes * model.states:,} forward messages, and "
            f"the limit is {MAX_MESSAGES:,}. Use fewer states, or a sample of the people."
        )
    steps = np.where(stays & (np.arange(len(step))[:, None] >= n_roots), identity, step[:, None])
    tree = Tree(
        n_roots=n_roots * n_classes,
        parent=(parent[:, None] * n_classes + copy).astype(np.uint32).ravel(),
        step=steps.astype(np.uint32).ravel(),
        symbol=(symbol[:, None] + trait * len(example)).astype(np.uint32).ravel(),
        leaf=(leaf[:, None] * n_classes + copy).astype(np.uint32),
        frequency=model.histories.frequency.astype(float),
        by_frequency=np.argsort(model.histories.frequency, kind="stable").astype(np.uint32),
        class_at=layout.index["stayer_share"] - 1 + stays if model.stayers else one + 0 * copy,
        class_weight=class_weight,
    )
    blank = np.zeros(table.size)
    blank[identity:zero] = np.eye(model.states).ravel()
    tilts = stack_regressions(table.regressions, layout, zero)
    return Trellis(model, layout, tree, Blocks(answers, measures, tilts), blank)


def person_classes(model: LTA) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: whether it stays, its trait's node, and that node's probability."""
    weights = trait_nodes()[1] if model.random_intercept else np.ones(1)
    stays, trait = np.divmod(np.arange((1 + model.stayers) * len(weights)), len(weights))
    return stays.astype(bool), trait, weights[trait]


def _prefix_tree(
    codes: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each node's parent and code, each history's leaf, and the number of roots.

    `codes` is (history, wave), and -1 after a history's `last` wave. In sorted order, a history
    needs new nodes from the first wave at which it differs from the history before it.
    """
    distinct, kind = distinct_rows(codes)
    codes = codes[distinct].T
    differs = np.diff(codes, axis=1, prepend=-2) != 0
    new = np.logical_or.accumulate(differs, axis=0) & (codes >= 0)
    node = np.cumsum(new).reshape(new.shape) - 1
    parent = np.vstack([node[:1], node[:-1]])[new]
    return parent, codes[new], node[last, kind], int(new[0].sum())


def _initial_steps(model: LTA, table: _Table, rows: np.ndarray) -> np.ndarray:
    index = table.layout.index
    pi = with_dims(model, index, "pi", ("group", "state"))[model.design.group[rows], 0]
    if not model.initial_covariates:
        return pi
    x = model.design.initial[rows]
    example, kind = distinct_rows(pi, x)
    start = table.claim(len(example), model.states)
    table.regressions.append(Regression(index["beta_initial"], start, pi[example], x[example]))
    return start[kind]


def _transition_steps(model: LTA, table: _Table, row: np.ndarray, move: np.ndarray) -> np.ndarray:
    index, states = table.layout.index, model.states
    own = move * (model.transitions == "by_wave")
    tau = with_dims(model, index, "tau", ("group", "move", "from_state", "to_state"))
    tau = tau[model.design.group[row], own, 0, 0]
    if not model.transition_covariates:
        return tau
    x = model.design.transition[row, move]
    example, kind = distinct_rows(tau, x)
    start = table.claim(len(example), states**2)
    dims = ("move", "from_state", "to_state", "transition_covariate")
    beta = with_dims(model, index, "beta_transition", dims)
    for at in np.unique(own):
        chosen = own[example] == at
        # One regression serves all origins if they share their effects; otherwise one each.
        for effects, origins in zip(
            beta[at], np.arange(states).reshape(len(beta[at]), -1, 1), strict=True
        ):
            table.regressions.append(
                Regression(
                    effects,
                    start=(start[chosen] + origins * states).ravel(),
                    baseline=(tau[example[chosen]] + origins * states).ravel(),
                    x=np.tile(x[example[chosen]], (len(origins), 1)),
                )
            )
    return start[kind]


def _answers(
    model: LTA, table: _Table, slot: np.ndarray, answers: np.ndarray, one: int, zero: int
) -> Answers:
    """The symbols' answers, once for each node of the trait."""
    index, parts = table.layout.index, model.panel.response_slices
    if not parts:
        return Answers(answers.astype(np.uint32), np.full((1, model.states), one, dtype=np.uint32))
    delta = by_slot(model, index, "delta")[None]  # (trait, slot, state, response)
    if model.random_intercept:
        nodes = trait_nodes()[0]
        delta = np.repeat(delta, len(nodes), axis=0)
        for part, loading in zip(parts, index["loading"], strict=True):
            baseline = delta[..., part.start].flatten()
            start = table.claim(len(baseline), 2)
            x = np.repeat(nodes, len(baseline) // len(nodes))[:, None]
            table.regressions.append(Regression(np.array([[zero], [loading]]), start, baseline, x))
            delta[..., part] = start.reshape(*delta.shape[:-1], 1) + np.arange(2)
    traits, slots, states, responses = delta.shape
    chance_at = np.vstack([np.full(states, one), delta.swapaxes(2, 3).reshape(-1, states)])
    first = 1 + (np.arange(traits)[:, None, None] * slots + slot[:, None]) * responses
    response = np.where(answers >= 0, first + [part.start for part in parts] + answers, 0)
    return Answers(
        np.ascontiguousarray(response.reshape(-1, len(parts)), dtype=np.uint32),
        np.ascontiguousarray(chance_at, dtype=np.uint32),
    )


def _measures(model: LTA, layout: Layout, slot: np.ndarray, values: np.ndarray) -> Measures | None:
    if not model.panel.continuous:
        return None
    positions = layout.prior.gaussians
    gaussian = np.searchsorted(positions[:, 0], by_slot(model, layout.index, "mu").swapaxes(1, 2))
    return Measures(np.ascontiguousarray(values), slot, np.ascontiguousarray(gaussian), positions)
