"""Give draws from a pseudo-posterior the spread that a survey's design implies.

A weighted likelihood centres the draws on the population, but spreads them as if the people had
been sampled simply. After Williams and Savitsky (2021), they are stretched about their mean.

Take coordinates in which the draws are uncorrelated, with variance 1, so that the sandwich
estimator is just J, the design's covariance of the total score. Three things amend it:

- What a simple sample's information leaves short of 1 is the prior's part, which no design changes.
- Across a curved ridge the draws spread more than the likelihood's curvature implies. There J is
  taken relative to that curvature, so a design with no effect leaves such draws alone.
- J is widened by Student's t, for designs of few units.
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from ltabayes.comparisons.inference_data import model_of, values_of
from ltabayes.exact.layout import Layout
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.information import square_root
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values

PSEUDO = "pseudo_posterior"
STEP = 0.5
"""Of the differences that give scores, in standard deviations: where the draws are."""
WRONGEST = 3
"""A wrong model is taken to raise the scores' variance at most this far above the curvature."""
OFF_RIDGE = 0.5
"""A normal posterior has a curvature near 1. Far less, or a negative one, shows that the mean lies
off a curved ridge, where the curvature says nothing of the draws."""
HALVINGS = 20


def has_design(fit: Any) -> bool:
    """Whether a fit's panel has a survey's design."""
    return "panel" in fit and "weight" in fit["panel"]


def corrected(fit: xr.DataTree) -> xr.DataTree:
    """A fit of aligned draws, as users see it. With a design, the sampler's own go to `PSEUDO`."""
    if not has_design(fit):
        return fit
    model, fit = model_of(fit), fit.copy()
    fit[PSEUDO] = posterior = fit["posterior"].to_dataset()
    values = stretched(model, values_of(fit, model))
    fit["posterior"] = posterior.assign(
        {name: (("chain", "draw", *v.dims), values[name]) for name, v in model.variables.items()}
    )
    return fit


def uncorrected(fit: xr.DataTree) -> xr.DataTree:
    """The inverse of `corrected`."""
    if PSEUDO not in fit:
        return fit
    fit = fit.copy()
    fit["posterior"] = fit[PSEUDO].to_dataset()
    del fit[PSEUDO]
    return fit


def stretched(model: LTA, values: Values) -> Values:
    """Aligned draws (chain, draw, ...) with the design's covariance, each still in its range."""
    likelihood = Likelihood(model.near(values))
    layout, panel, histories = likelihood.layout, model.panel, model.histories
    if not (layout.size and panel.survey):
        return values
    z = _free(layout, layout.pack(values).reshape(-1, layout.size))
    mean, sd = z.mean(axis=0), z.std(axis=0) + 1e-100
    white, lengths, axes = np.linalg.svd((z - mean) / sd, full_matrices=False)
    if not (varies := (lengths > 1e-7 * lengths[0]) & (abs(sd * axes).max(axis=1) > 1e-12)).any():
        return values
    white, axes = white[:, varies], lengths[varies, None] * axes[varies] * sd

    def around(steps: np.ndarray) -> np.ndarray:
        return _bounded(layout, mean + np.multiply.outer([STEP, -STEP, 0], steps) / np.sqrt(len(z)))

    up, down = likelihood.by_history(around(axes)[:2])
    scores = (up - down).T / (2 * STEP)
    information, turn = np.linalg.eigh(scores.T * histories.weight @ scores)
    white, axes, scores = white @ turn, turn.T @ axes, scores @ turn
    curvature = [-1, -1, 2] @ likelihood.total(around(axes)) / STEP**2
    curvature = np.where(curvature < OFF_RIDGE, information, curvature)
    curvature = curvature.clip(information / WRONGEST, information).clip(1)
    widened = (stdtrit(panel.survey.degrees_of_freedom, 0.975) / ndtri(0.975)) ** 2
    target = widened * panel.sampling_covariance(scores, histories.of_row)
    target += np.diag((1 - information).clip(0))
    stretch = square_root(target / np.sqrt(np.outer(curvature, curvature)))

    shift = mean + white @ stretch @ axes - z
    for _ in range(HALVINGS):  # a draw that would break the model's order goes part of the way
        found = layout.unpack(_bounded(layout, z + shift))
        if not (broken := (model.blocks.order.gaps(found) <= 0).any(axis=-1)).any():
            break
        shift[broken] /= 2
    return {name: array.reshape(values[name].shape) for name, array in found.items()}


def _free(layout: Layout, theta: np.ndarray) -> np.ndarray:
    """Roots of what is positive. They stay near normal close to 0, unlike logarithms."""
    positive, real = np.split(theta / layout.pack_units(), [layout.n_positive], axis=-1)
    return np.concatenate([np.sqrt(positive), real], axis=-1)


def _bounded(layout: Layout, z: np.ndarray) -> np.ndarray:
    """The inverse of `_free`, from any real numbers."""
    roots, real = np.split(z, [layout.n_positive], axis=-1)
    theta = np.concatenate([roots**2, real], axis=-1) * layout.pack_units()
    theta[..., : layout.edges[-1]] /= layout.simplex_sums(theta)
    return theta
