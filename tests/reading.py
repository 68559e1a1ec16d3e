"""Small panels, and ways to compare what the reader makes of them."""

import numpy as np
import pandas as pd
import pytest

import ltabayes as lta

LONG = {"id": "id", "wave": "wave", "items": ["smoke", "mood"], "covariates": ["income", "town"]}


def survey(people=20, waves=3, seed=0):
    """A long table with a text item, a numeric one, two covariates and some empty cells."""
    rng = np.random.default_rng(seed)
    rows = people * waves
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(1, people + 1), waves),
            "wave": np.tile(np.arange(1, waves + 1), people),
            "smoke": rng.choice(["No", "Yes"], rows),
            "mood": rng.choice([1, 2, 3, np.nan], rows),
            "income": rng.lognormal(7, 0.5, rows).round(2),
            "town": np.repeat(rng.choice(["Zürich", "St Gallen"], people), waves),
        }
    )


def content(panel):
    """Everything that a fit depends on, in a form that `==` compares."""
    return {
        "items": panel.items,
        "answers": panel.answers.tolist(),
        "ids": panel.ids.tolist(),
        "waves": panel.waves,
        "frequency": panel.frequency.tolist(),
        "covariates": [
            (c.name, c.levels, np.nan_to_num(c.values, nan=-1e9).tolist()) for c in panel.covariates
        ],
    }


def read_waves(*waves, **options):
    """A wide panel of one item, "y", from its answers at each wave."""
    frame = pd.DataFrame({f"y{at + 1}": answers for at, answers in enumerate(waves)})
    return lta.read_panel(frame, items={"y": list(frame)}, **options)


def refusal(function, *arguments, **options):
    """The message with which a call is refused."""
    with pytest.raises(lta.InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)
