"""`HiddenMarkov`: anyone's hidden Markov model as a PyMC distribution, its states summed out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import convert_observed_data
from pymc.util import check_dist_not_registered
from pytensor.compile.ops import view_op
from pytensor.graph import graph_replace
from pytensor.graph.traversal import explicit_graph_inputs, graph_inputs
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from ltabayes.data.errors import InputError
from ltabayes.models.any_emission import Chain, is_positive, log_likelihood
from ltabayes.models.parts import Tensor
from ltabayes.spec.arguments import refuse


class HiddenMarkovRV(SymbolicRandomVariable):
    """Its inputs are `initial`, `transition`, the `items` emissions, and then what draws need.

    `listed` says that the value has an axis of items, and `positive` is as in `Chain`.
    """

    _print_name = ("HiddenMarkov", r"\operatorname{HiddenMarkov}")

    def __init__(self, *args: Any, items: int, listed: bool, positive: bool, **kwargs: Any) -> None:
        self.items, self.listed, self.positive = items, listed, positive
        super().__init__(*args, **kwargs)

    def dist_params(self, node: Any) -> Any:
        return node.inputs[: 2 + self.items]

    def chain(self, answers: Tensor, inputs: Sequence[Tensor]) -> Chain:
        """The parameters, with the answers of each item as (person, wave, ...)."""
        initial, transition, *emissions = inputs[: 2 + self.items]
        answers = pt.atleast_Nd(answers, n=self.ndim_supp + 1)
        items = [answers[:, :, item] for item in range(self.items)] if self.listed else [answers]
        return Chain(initial, transition, emissions, items, self.positive)


class HiddenMarkov(pm.Distribution):
    """Answers (person, wave) that depend on a hidden Markov chain, with the states summed out.

    There is one log-likelihood term for each person. One series needs no axis of people.

    Parameters
    ----------
    name : str
    initial : tensor ([person], state)
        The probability of each state at the first wave.
    transition : tensor ([person], [move], from_state, to_state)
        Each row sums to 1. There is one move fewer than waves. Axes broadcast from the right, so a
        matrix for each person is (person, 1, from_state, to_state).
    emission : an unnamed distribution, or a list with one for each item
        Made by ``.dist``, of shape ([person], [wave], state). With a list, or a distribution of
        vectors, the answers have a last axis for the items or the vector.
    observed : array, optional
        NaN is a missing answer, which is left out of the likelihood. Draws have no gaps.
    shape, dims : optional
        As for any distribution. One of them is needed if nothing is observed.

    Examples
    --------
    >>> with pm.Model():
    ...     pi = pm.Dirichlet("pi", np.ones(2))
    ...     tau = pm.Dirichlet("tau", np.ones((2, 2)))
    ...     mu = pm.Normal("mu", 0, 5, shape=2)
    ...     HiddenMarkov("y", pi, tau, pm.StudentT.dist(4, mu=mu), observed=y)
    """

    rv_type = HiddenMarkovRV

    def __new__(
        cls,
        name: str,
        initial: Any,
        transition: Any,
        emission: Any,
        *,
        observed: Any = None,
        **kwargs: Any,
    ) -> Any:
        if observed is not None and not isinstance(observed, Tensor):
            observed = observed if hasattr(observed, "dtype") else np.asarray(observed, float)
            if np.ma.is_masked(observed := convert_observed_data(observed)):
                # PyMC would try to impute an array's gaps, and leaves a tensor's alone.
                observed = pt.constant(observed.astype(float).filled(np.nan))
                kwargs["dtype"] = "float64"
        return super().__new__(
            cls, name, initial, transition, emission, observed=observed, **kwargs
        )

    @classmethod
    def dist(
        cls, initial: Any, transition: Any, emission: Any, *, shape: Any = None, dtype: Any = None
    ) -> Tensor:
        """The distribution without a name, for `pm.logp` and `pm.draw`."""
        listed = isinstance(emission, list | tuple)
        emissions = list(emission) if listed else [emission]
        initial, transition = (pt.as_tensor(p).astype("float64") for p in (initial, transition))
        _check_emissions(emissions, listed)
        beyond = 1 if listed else emissions[0].owner.op.ndim_supp
        shape = () if shape is None else tuple(shape) if np.iterable(shape) else (shape,)
        if not 1 <= len(shape) - beyond <= 2:
            axes = "([person], wave" + ", item" * beyond + ")"
            raise InputError(f"HiddenMarkov needs observed, shape or dims, with the axes {axes}.")
        *people, waves = shape[: len(shape) - beyond]
        _check_shapes(initial, transition, emissions, people, waves)
        if listed and _known(shape[-1]) not in (None, len(emissions)):
            raise InputError(f"There are {len(emissions)} emissions for {_known(shape[-1])} items.")

        size, states = (*(people or [1]), waves), transition.shape[-1]
        whole = [change_dist_size(own, (*size, states)) for own in emissions]
        random = [pm.Uniform.dist(size=size), *whole]
        inputs = [initial, transition, *_never_drawn(emissions, random), *random]
        inner = [own.type() for own in inputs]
        path = _path(inner[0], inner[1], inner[-len(emissions) - 1])
        drawn = [
            pt.take_along_axis(own, pt.shape_padright(path, own.ndim - 2), axis=2)[:, :, 0]
            for own in inner[-len(emissions) :]
        ]
        answers = pt.stack(drawn, axis=2) if listed else drawn[0]
        return HiddenMarkovRV(
            inputs=inner,
            outputs=[(answers if people else answers[0]).astype(dtype or answers.dtype)],
            ndim_supp=1 + beyond,
            items=len(emissions),
            listed=listed,
            positive=is_positive(initial) and is_positive(transition),
        )(*inputs)


def _never_drawn(emissions: list[Any], drawn: list[Tensor]) -> Any:
    """The emissions, which serve only for their densities, without generators of their own.

    Under JAX, PyTensor cannot draw from a graph in which a generator stays unused. So they borrow
    another's, through a view that keeps PyMC from counting them among its users.
    """
    idle = set(graph_inputs(emissions)) - set(graph_inputs(drawn))
    borrowed: Any = view_op(drawn[0].owner.inputs[0])
    return graph_replace(emissions, {a: borrowed for a in idle if isinstance(a.type, RandomType)})


def _path(initial: Tensor, transition: Tensor, uniform: Tensor) -> Tensor:
    """States (person, wave), each where its `uniform` falls among the cumulative probabilities."""

    def pick(probabilities: Tensor, u: Tensor) -> Tensor:
        return (u[..., None] > probabilities[..., :-1].cumsum(axis=-1)).sum(axis=-1)

    first = pick(initial, uniform[:, 0])
    # Where each state would lead, (wave, person, state). The first wave's is its own.
    onward = pick(transition, uniform[:, 1:, None])
    start = pt.broadcast_to(first[:, None, None], (first.shape[0], 1, transition.shape[-1]))
    return pytensor.scan(
        lambda leads, state: pt.specify_shape(leads[pt.arange(state.shape[0]), state], state.shape),
        sequences=pt.concatenate([start, onward], axis=1).swapaxes(0, 1),
        outputs_info=first,
        return_updates=False,
    ).T


def _known(length: Any) -> int | None:
    """An axis' length, if it can be told without drawing anything."""
    (folded,) = pm.pytensorf.resolve_shapes([pt.as_tensor(length)])
    has_inputs = list(explicit_graph_inputs([folded]))
    unknown = has_inputs or pm.pytensorf.rvs_in_graph(folded)
    return None if unknown else int(folded.eval(mode=pytensor.compile.Mode("py", "None")))


def _check_emissions(emissions: list[Any], listed: bool) -> None:
    for own in emissions or [None]:
        op = getattr(getattr(own, "owner", None), "op", None)
        if not isinstance(op, RandomVariable | SymbolicRandomVariable):
            raise InputError(f"An emission is made by .dist, as pm.Poisson.dist(mu), not {own!r}.")
        check_dist_not_registered(own)
        refuse(
            {
                "An emission needs an axis of states, as in pm.Poisson.dist([1, 5]). A list has "
                "an emission for each item, not for each state.": own.ndim == op.ndim_supp,
                "An answer is one number, or outside a list a vector.": op.ndim_supp + listed > 1,
            }
        )


def _check_shapes(
    initial: Tensor, transition: Tensor, emissions: list[Tensor], people: list[Any], waves: Any
) -> None:
    """Each array's last axes must be these. Only those of people, moves and waves may be 1."""
    refuse({"transition needs the axes (from_state, to_state).": transition.ndim < 2})
    states, count = _known(transition.shape[-1]), _known(waves)
    person = {"person": _known(people[0])} if people else {}
    moves = person | {"move": count and count - 1}
    expected = [
        ("initial", initial, 0, person, ["state"]),
        ("transition", transition, 0, moves, ["from_state", "to_state"]),
        *(
            ("emission", e, e.owner.op.ndim_supp, person | {"wave": count}, ["state"])
            for e in emissions
        ),
    ]
    for name, array, beyond, outer, inner in expected:
        axes = outer | dict.fromkeys(inner, states)
        own = [_known(length) for length in tuple(array.shape)[: array.ndim - beyond]]
        fits = len(inner) <= len(own) <= len(axes) and all(
            None in (length, axes[dim]) or length == axes[dim] or (length == 1 and dim in outer)
            for length, dim in zip(own[::-1], reversed(axes), strict=False)
        )
        if not fits:
            raise InputError(
                f"{name} has the shape {tuple(own)}, which does not broadcast to "
                f"({', '.join(axes)}) = {tuple(axes.values())}."
            )


@_logprob.register(HiddenMarkovRV)
def _log_density(op: HiddenMarkovRV, values: Sequence[Tensor], *inputs: Tensor, **_: Any) -> Tensor:
    total = log_likelihood(op.chain(values[0], inputs))
    return check_parameters(
        total if values[0].ndim > op.ndim_supp else total[0],
        *(pt.isclose(own.sum(axis=-1), 1) for own in inputs[:2]),
        *(own >= 0 for own in inputs[:2]),
        msg="initial, and each row of transition, are probabilities that sum to 1",
    )


@_support_point.register(HiddenMarkovRV)
def _first_states(op: HiddenMarkovRV, variable: Tensor, *inputs: Tensor) -> Tensor:
    typical = [support_point(own)[:, :, 0] for own in inputs[-op.items :]]
    answers = pt.stack(typical, axis=2) if op.listed else typical[0]
    return answers if variable.ndim > op.ndim_supp else answers[0]
