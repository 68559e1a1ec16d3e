"""The model as a list of all paths. It shares no arithmetic with the package.

Only the grid of the trait is the package's, and a test of its own sets that against the integral.
"""

import itertools

import numpy as np
from scipy.linalg import expm
from scipy.special import logsumexp, xlogy
from scipy.stats import logistic, multivariate_normal, nbinom, norm, poisson


def log(x):
    return xlogy(1, x)


def picker(model, values, row):
    """A function that gives a variable's entries at some places, for one panel row."""

    def pick(name, **where):
        where["group"] = model.design.group[row]
        index = tuple(where.get(dim, slice(None)) for dim in model.variables[name].dims)
        return np.asarray(values[name])[index]

    return pick


def emission(model, values, row, wave, state, trait):
    """log P(a wave's answers | state, trait). Effects are found by their labels."""
    panel, pick, chance = model.panel, picker(model, values, row), 0.0
    columns = [(i, c) for i in model.item_covariates for c in model.blocks.scaling[f"item {i}"]]

    def own(name, **where):
        return pick(name, wave=wave, state=state, **where)

    def effect(family, item, label):
        total, name = 0.0, f"beta_{family}"
        for (of, column), x in zip(columns, model.design.items[row, wave], strict=True):
            terms = model.coords.get(f"{family}_term", [])
            if of == item and f"{label}: {column}" in terms:
                total += x * own(name)[terms.index(f"{label}: {column}")]
        return total

    said = {
        item.name: item.levels[answer]
        for item, answer in zip(panel.items, panel.answers[row, wave], strict=True)
        if answer >= 0
    }
    numbers = zip(panel.numeric, panel.numbers[row, wave], strict=True)
    said |= {name: y for name, y in numbers if not np.isnan(y)}
    if model.verified and (name := model.reporter.name) in said:
        if model.verified == "first":
            is_right = (
                row in panel.visits.cumsum() - panel.visits if model.blocks.rates else wave == 0
            )
        else:
            is_right = panel.covariate(model.verified).values[row, wave] == 1
        if is_right and said.pop(name) != model.reporter.levels[state]:
            return -np.inf
    for number, (item, code) in model.known:
        if item in said and (said[item] == code) != (state + 1 == number):
            return -np.inf
    said = {item: y for item, y in said.items() if (item, y) not in dict(model.known).values()}

    for at, item in enumerate(panel.items):
        if item.name in said and not item.ordinal:
            weights = own("delta")[panel.response_slices[at]]
            logits = [effect("delta", item.name, f"{item.name}={level}") for level in item.levels]
            weights = weights * np.exp(logits)
            if model.random_intercept:
                weights = weights * [1, np.exp(values["loading"][at] * trait)]
            chance += log(weights[item.levels.index(said[item.name])] / weights.sum())
        elif item.name in said:
            cuts = dict(zip(model.coords["threshold"], own("cut"), strict=True))
            higher = item.levels[item.levels.index(said[item.name]) + 1 :]
            low = cuts.get(f"{item.name}>={said[item.name]}", -np.inf)
            high = min([np.inf, *(cuts.get(f"{item.name}>={level}", np.inf) for level in higher)])
            centre = own("shift")[model.coords["ordinal"].index(item.name)]
            centre += effect("ordinal", item.name, item.name)
            side = logistic.sf if low > centre else logistic.cdf
            chance += log(abs(side(high, centre) - side(low, centre)))

    if given := [at for at, name in enumerate(panel.continuous) if name in said]:
        matrix = np.eye(len(panel.continuous))
        for at, pair in enumerate(model.coords.get("pair", [])):
            i, j = map(panel.continuous.index, pair.split(" & "))
            matrix[i, j] = matrix[j, i] = own("correlation")[at]
        mean = own("mu") + [effect("mu", name, name) for name in panel.continuous]
        z = ((panel.measures[row, wave] - mean) / own("sigma"))[given]
        density = multivariate_normal.logpdf(z, cov=matrix[np.ix_(given, given)])
        chance += density - log(own("sigma")[given]).sum()

    for at, name in enumerate(panel.count):
        if name in said:
            mean = own("count_mean")[at] * np.exp(effect("count", name, name))
            if model.count_family == "poisson":
                chance += poisson.logpmf(said[name], mean)
            else:
                size = 1 / own("count_dispersion")[at]
                chance += nbinom.logpmf(said[name], size, size / (size + mean))
    return chance


def log_joints(model, values, row):
    """log P(kind, trait, path, answers) for one panel row, keyed by (kind, trait, path).

    A kind is whether the person is a stayer, or their component of a mixture, from 0.
    """
    if model.blocks.rates:
        return log_joints_of_visits(model, values, row)
    panel, design, states = model.panel, model.design, range(model.states)
    pick = picker(model, values, row)

    def tilted(baseline, name, x, **where):
        weights = baseline * np.exp(pick(name, **where) @ x) if name in values else baseline
        return weights / weights.sum()

    def move(kind, t, a):
        if model.stayers and kind:
            return np.eye(model.states)[a]
        baseline = pick("tau", component=kind, move=t, from_state=a)
        return tilted(baseline, "beta_transition", design.transition[row, t], move=t, from_state=a)

    share = float(values.get("stayer_share", 0))
    kinds = {False: 1 - share, True: share} if model.stayers else {False: 1.0}
    kinds = dict(enumerate(values["component_share"])) if model.mixture > 1 else kinds
    first = {k: tilted(pick("pi", component=k), "beta_initial", design.initial[row]) for k in kinds}
    moves = {k: [[move(k, t, a) for a in states] for t in range(panel.n_waves - 1)] for k in kinds}
    nodes = model.near(values).blocks.mixtures[-1].trait if model.random_intercept else np.zeros(1)
    counts = model.states_by_wave or [model.states] * panel.n_waves

    joint = {}
    for trait, weight in zip(nodes, norm.pdf(nodes) / norm.pdf(nodes).sum(), strict=True):
        table = [
            [emission(model, values, row, t, k, trait) for k in range(count)]
            for t, count in enumerate(counts)
        ]
        for kind, path in itertools.product(kinds, itertools.product(*map(range, counts))):
            chance = weight * kinds[kind] * first[kind][path[0]]
            for t, (a, b) in enumerate(itertools.pairwise(path)):
                chance *= moves[kind][t][a][b]
            joint[kind, trait, path] = log(chance) + sum(table[t][k] for t, k in enumerate(path))
    return joint


def log_joints_of_visits(model, values, row):
    """`log_joints` in continuous time, where a row's visits take the place of its waves."""
    panel, design, states = model.panel, model.design, range(model.states)
    visits = panel.visits[:row].sum() + np.arange(panel.visits[row])
    pick, last = (
        picker(model, values, visits[0]),
        max(visits[panel.answered[visits, 0]], default=-1),
    )
    first = pick("pi")
    if "beta_initial" in values:
        first = first * np.exp(pick("beta_initial") @ design.initial[visits[0]])
    exact, moves = [model.position(state) for state in model.exact], []
    for visit in visits[:-1]:
        rates = pick("rates")
        if "beta_transition" in values:
            rates = rates * np.exp(pick("beta_transition") @ design.transition[visit, 0])
        move = expm((rates - np.diag(rates.sum(axis=1))) * np.diff(panel.time)[visit]).clip(0)
        arriving = move @ rates
        for end in exact if visit < last else ():
            # Only the answer that reveals the state goes with entering it, at that very time.
            item, code = dict(model.known).get(end + 1) or (model.reporter.name, end)
            said = panel.by_person()[
                panel.frequency[:row] @ panel.visits[:row] + visit + 1 - visits[0]
            ]
            move[:, end] = arriving[:, end] * (said[panel.item_names.index(item)] == code)
            move[end, end] = 1
        moves.append(move)
    nodes = model.near(values).blocks.mixtures[-1].trait if model.random_intercept else np.zeros(1)

    joint = {}
    for trait, weight in zip(nodes, norm.pdf(nodes) / norm.pdf(nodes).sum(), strict=True):
        table = [[emission(model, values, visit, 0, k, trait) for k in states] for visit in visits]
        for end in exact if visits[0] <= last else ():  # nor does anybody begin there unrecorded
            item, code = dict(model.known).get(end + 1) or (model.reporter.name, end)
            said = panel.by_person()[panel.frequency[:row] @ panel.visits[:row]]
            table[0][end] += log(said[panel.item_names.index(item)] == code)
        for path in itertools.product(states, repeat=len(visits)):
            steps = [moves[t][a, b] for t, (a, b) in enumerate(itertools.pairwise(path))]
            chance = weight * first[path[0]] / first.sum() * np.prod(steps)
            joint[False, trait, path] = log(chance) + sum(table[t][k] for t, k in enumerate(path))
    return joint


def joint_probabilities(model, values, row):
    """`log_joints`, as probabilities."""
    return {key: np.exp(value) for key, value in log_joints(model, values, row).items()}


def path_posterior(model, values, row):
    """P(path | answers) for one panel row, as an array with an axis for each wave."""
    posterior = np.zeros((model.states,) * model.panel.lengths[row])
    for (_, _, path), chance in joint_probabilities(model, values, row).items():
        posterior[path] += chance
    return posterior / posterior.sum()


def log_likelihood_by_enumeration(model, values):
    """Each person's log-likelihood, in panel order."""
    rows = range(len(model.panel.frequency))
    by_row = [logsumexp([*log_joints(model, values, row).values()]) for row in rows]
    return np.repeat(by_row, model.panel.frequency)
