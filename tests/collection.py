"""The published fits that the collection of models must reach, as models of the real panels."""

import ltabayes as lta

NLSY = {"id": "id", "wave": "time", "covariates": ["gender", "pov"]}
SCORES = NLSY | {"continuous": ["anti", "self"]}
PSID = {"id": "id", "wave": "time", "items": ["Y1Fertility", "Y2Employment"]}
SCIENCE = {f"science_{b}": [f"AB39{a}", f"GA33{b}"] for a, b in zip("MTUWX", "AHIKL", strict=True)}
BINARY = ["enjoym", "goodm", "undrstdm", "nervousm", "scaredm", "mathjob", "female"]
CASES = {  # name: (file, arguments of read_panel, arguments of LTA)
    "epil_negative_binomial": (
        "epil.csv",
        {"id": "subject", "wave": "period", "counts": ["y"]},
        {},
    ),
    "nlsy_ordinal_direct": (
        "nlsy.csv",
        NLSY | {"ordinal": ["anti"]},
        {"item_covariates": {"anti": ["gender", "pov"]}},
    ),
    "nlsy_correlated_2": ("nlsy.csv", SCORES, {"covariance": "shared_full"}),
    "nlsy_correlated_2_direct": (
        "nlsy.csv",
        SCORES,
        {
            "covariance": "shared_full",
            "item_covariates": {"anti": ["gender", "pov"], "self": ["gender", "pov"]},
        },
    ),
    "lsay_distal_one_step_lca_3": (
        "lsay_math_distal.csv",
        {"items": BINARY, "continuous": ["mathirt"]},
        {"states": 3, "covariance": "shared_diagonal"},
    ),
    "psid_direct_effects": (
        "psid.csv",
        PSID | {"covariates": ["X1Race", "X5Child1_2"]},
        {"item_covariates": {"Y2Employment": ["X1Race", "X5Child1_2"]}, "item_effects": "by_state"},
    ),
    "lsay_2_then_3": ("lsay.csv", {"items": SCIENCE, "missing": [9999]}, {"states": [2, 3]}),
    "psid_mixture_of_chains": ("psid.csv", PSID, {"mixture": 2}),
}

CAV = {"id": "PTNUM", "time": "years", "items": ["state"], "covariates": ["dage", "firstobs"]}
SEEN = {"states": 4, "start": 1, "misreport": [], "forbid": [(1, 3), (3, 1)], "absorbing": 4}
MISREPORTED = {
    "states": 4,
    "start": 1,
    "misreport": [(1, 2), (2, 1), (2, 3), (3, 2)],
    "forbid": [(1, 3), (2, 1), (3, 1), (3, 2)],
    "exact": 4,
}
FEV = {"id": "ptnum", "time": "days", "continuous": ["fev"], "covariates": ["acute"]}
TIMED_CASES = {
    "cav_markov": ("cav.csv", CAV, SEEN | {"exact": 4}),
    "cav_markov_panel_death": ("cav.csv", CAV, SEEN),
    "cav_misclassification_first_not_exact": ("cav.csv", CAV, MISREPORTED),
    "cav_misclassification": ("cav.csv", CAV, MISREPORTED | {"verified": "first"}),
    "cav_misclassification_dage": (
        "cav.csv",
        CAV,
        MISREPORTED | {"verified": "firstobs", "transition_covariates": "I(dage / 10)"},
    ),
    "fev_gaussian": (
        "fev.csv",
        FEV | {"codes": {"fev": [999]}},
        {
            "states": 3,
            "start": 1,
            "forbid": "backward",
            "known": {3: ("fev", 999)},
            "exact": 3,
            "item_covariates": {"fev": ["acute"]},
        },
    ),
}


def published_model(name, folder):
    """A case's model, from the folder of real panels."""
    file, reading, options = (CASES | TIMED_CASES)[name]
    return lta.LTA(lta.read_panel(folder / file, **reading), **{"states": 2} | options)
