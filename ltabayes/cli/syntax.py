"""From the text of flags to the arguments of `read_panel`, `LTA` and `sample`.

Double quotes protect a comma, colon or equals sign that belongs to a name or label.
"""

import json
import re
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from ltabayes.data.errors import InputError

MOST_CANDIDATES = 100
ML = "ml"


def _split(text: str, separator: str, most: int = 0) -> list[str]:
    """Split at a pattern, except between double quotes."""
    return re.split(rf'{separator}(?=(?:[^"]*"[^"]*")*[^"]*$)', text, maxsplit=most)


def _unquoted(text: str) -> str:
    return re.sub(r'^"(.*)"$', r"\1", text.strip())


def words(texts: Iterable[str]) -> list[str]:
    """The entries of a flag that takes ``a,b,c`` and may be repeated."""
    return [_unquoted(word) for text in texts for word in _split(text, ",")]


def _named(text: str) -> tuple[str | None, str]:
    """``NAME=REST`` as its two parts; the name is None if there is none."""
    *name, rest = _split(text, "=", 1)
    return _unquoted(name[0]) if name else None, rest


def _add(entries: dict[str, Any], name: str, value: Any, flag: str) -> None:
    if name in entries:
        raise InputError(f"{flag} names {name!r} twice. Name it once.")
    entries[name] = value


def columns(texts: Iterable[str], flag: str) -> dict[str, list[str]]:
    """``NAME=COLUMN,COLUMN`` is one variable; ``COLUMN,COLUMN`` is one for each column."""
    found: dict[str, list[str]] = {}
    for name, rest in map(_named, texts):
        if name is not None:
            _add(found, name, words([rest]), flag)
        else:
            for column in words([rest]):
                _add(found, column, [column], flag)
    return found


def _labelled(text: str, flag: str) -> list[str] | dict[str, str]:
    """``1,2`` as a list, or ``1:no,2:yes`` as a mapping. In ``1: Never`` the colon is text."""
    pairs = [_split(entry, r":(?=\S)", 1) for entry in _split(text, ",")]
    if any(len(pair) == 1 for pair in pairs):
        return words([text])
    labels: dict[str, str] = {}
    for code, label in pairs:
        _add(labels, _unquoted(code), _unquoted(label), flag)
    return labels


def table_arguments(args: Namespace) -> dict[str, Any]:
    """What it takes to open the file."""
    return {"names": words(args.names) or None, "sheet": args.sheet, "encoding": args.encoding}


def panel_arguments(args: Namespace) -> dict[str, Any]:
    """The arguments of `read_panel`."""
    missing: dict[str, list[str]] = {}
    for name, listed in map(_named, args.missing):
        missing.setdefault(name or "*", []).extend(filter(None, words([listed])))
    levels: dict[str, Any] = {}
    for name, listed in map(_named, args.levels):
        _add(levels, name or "*", _labelled(listed, "--levels"), "--levels")
    labels: dict[str, str] = {}
    for name, text in map(_named, args.label):
        if name is None:
            raise InputError(f"--label takes ITEM=TEXT, not {text!r}.")
        _add(labels, name, _unquoted(text), "--label")
    codes: dict[str, list[str]] = {}
    for name, listed in map(_named, args.codes):
        if name is None:
            raise InputError(f"--codes takes ITEM=VALUE, such as fev=999, not {listed!r}.")
        codes.setdefault(name, []).extend(words([listed]))
    for item, value in _known(args).values():
        codes.setdefault(item, []).append(value)
    return table_arguments(args) | {
        "items": columns(args.item, "--item"),
        "id": args.id,
        "wave": args.wave,
        "time": words(args.time) or None,
        "waves": _labelled(",".join(args.waves), "--waves") if args.waves else None,
        "frequency": args.frequency,
        "weights": args.weights,
        "strata": args.strata,
        "clusters": args.clusters,
        "missing": missing or None,
        "levels": levels or None,
        "labels": labels,
        "covariates": _covariates(args),
        "outcomes": columns(args.outcome, "--outcome"),
        "categorical": words(args.categorical),
        "continuous": columns(args.continuous, "--continuous"),
        "counts": columns(args.counts, "--counts"),
        "ordinal": columns(args.ordinal, "--ordinal"),
        "codes": codes,
        "decimal": args.decimal,
    }


def _known(args: Namespace) -> dict[str, tuple[str, str]]:
    """``3=fev:999`` as the item and value that reveal each state."""
    found: dict[str, tuple[str, str]] = {}
    for text in getattr(args, "known", []):
        state, rest = _named(text)
        if state is None or len(answer := _split(rest, ":", 1)) < 2:
            raise InputError(f"--known takes STATE=ITEM:VALUE, such as 3=fev:999, not {text!r}.")
        _add(found, state, tuple(map(_unquoted, answer)), "--known")
    return found


def _item_terms(args: Namespace, flag: str) -> list[tuple[str, str]]:
    """``a,b=sex,age`` as pairs of an item and a covariate. A formula keeps its commas."""
    pairs: list[tuple[str, str]] = []
    for text in getattr(args, flag, []):
        if len(sides := _split(text, "=", 1)) < 2:
            raise InputError(f"{_flag(flag)} takes the item first, as in smoke={text}.")
        pairs += product(words(sides[:1]), sides[1:] if "formula" in flag else words(sides[1:]))
    return pairs


def _covariates(args: Namespace) -> dict[str, list[str]]:
    """Those of --covariate, and those that only other flags name."""
    found = columns(args.covariate, "--covariate")
    if any("{item}" in name for name in found):
        return found  # only the file can tell which names such a pattern covers
    for flag in ("initial_covariate", "transition_covariate", "group"):
        for name, sources in columns(getattr(args, flag, []), _flag(flag)).items():
            if found.get(name, [name]) == [name]:
                found[name] = sources
            elif sources not in ([name], found[name]):
                raise InputError(f"Covariate {name!r} is given two lists of columns. Keep one.")
    named = found | columns(args.outcome, "--outcome")
    found |= {name: [name] for name in words(getattr(args, "adjust", [])) if name not in named}
    found |= {name: [name] for _, name in _item_terms(args, "item_covariate") if name not in found}
    if (verified := getattr(args, "verified", "")) and verified not in ("first", *found):
        found[verified] = [verified]
    formulas = getattr(args, "initial_formula", []) + getattr(args, "transition_formula", [])
    for formula in formulas + [formula for _, formula in _item_terms(args, "item_formula")]:
        from ltabayes.spec.formulas import parse  # which needs pandas

        found |= {name: [name] for name in parse((formula,), ()).names if name not in found}
    return found


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def state_of(text: str, names: Collection[str]) -> int | str:
    """A state's number, unless it is somebody's name for a state."""
    return int(text) if text.isdecimal() and text not in names else text


def model_arguments(args: Namespace) -> dict[str, Any]:
    """The arguments of `LTA`, but for the panel and the number of states."""
    names = words(getattr(args, "state_names", []))
    state = partial(state_of, names=names)
    moves = [_split(move, ":") for text in args.forbid for move in _split(text, ",")]
    if moves != [["backward"]] and any(len(move) != 2 for move in moves):
        raise InputError(
            "--forbid takes either moves as FROM:TO, such as 3:1,2:1, or the word backward, "
            f"not {','.join(args.forbid)!r}."
        )
    pairs = [[state(_unquoted(end)) for end in move] for move in moves]
    groups = list(columns(args.group, "--group"))
    if len(groups) > 1:
        raise InputError(f"--group takes one covariate, not {len(groups)}. Combine them in one.")
    initial = columns(args.initial_covariate, "--initial-covariate")
    transition = columns(args.transition_covariate, "--transition-covariate")
    ordered, by_item = args.ordered, dict[str, list[str]]()
    for item, term in _item_terms(args, "item_covariate") + _item_terms(args, "item_formula"):
        by_item.setdefault(item, []).append(term)
    optional = {"state_names": names} if names else {}
    optional |= {} if args.mixture is None else {"mixture": args.mixture}
    return {
        "priors": _priors(args.prior),
        "transitions": args.transitions,
        "measurement": args.measurement,
        "varying_items": words(args.varying_item),
        "initial_covariates": [*initial, *args.initial_formula],
        "transition_covariates": [*transition, *args.transition_formula],
        "transition_effects": args.transition_effects,
        "missing_covariates": args.missing_covariates,
        "group": groups[0] if groups else None,
        "forbid": "backward" if moves == [["backward"]] else pairs,
        "ordered": ordered if isinstance(ordered, bool) else list(map(state, words([ordered]))),
        "count_family": args.count_family,
        "misreport": _misreports(args.misreport, state),
        "verified": args.verified,
        **{
            name: list(map(state, words(getattr(args, name))))
            for name in ("absorbing", "start", "exact")
        },
        "covariance": args.covariance,
        "item_covariates": by_item,
        "item_effects": args.item_effects,
        "known": {state(s): (i, number_or_text(v)) for s, (i, v) in _known(args).items()},
        "stayers": args.stayers,
        "random_intercept": args.random_intercept,
    } | optional


def _misreports(texts: list[str], state: Callable[[str], Any]) -> list[Any] | None:
    """``1:2,2:1`` as pairs of a state and a level, or the word none as no pair."""
    pairs = [_split(pair, ":", 1) for text in texts for pair in _split(text, ",")]
    if pairs != [["none"]] and any(len(pair) != 2 for pair in pairs):
        raise InputError(
            "--misreport takes pairs as STATE:LEVEL, such as 1:2,2:1, or the word none, not "
            f"{','.join(texts)!r}."
        )
    return (
        [(state(_unquoted(pair[0])), _unquoted(pair[1])) for pair in pairs if pair[1:]]
        if pairs
        else None
    )


def horizons(args: Namespace) -> list[Any] | None:
    """The times over which transitions are shown."""
    return list(map(number_or_text, words(getattr(args, "horizon", [])))) or None


def _priors(texts: Iterable[str]) -> dict[str, Any]:
    """``tau=2``, ``pi=3,1`` or, for one item or covariate, ``delta.use=[8,1],[1,8]``."""
    priors: dict[str, Any] = {}
    for text in texts:
        target, _, listed = text.rpartition("=")
        try:
            numbers = json.loads(re.sub(r"(?<!\d)\.(?=\d)", "0.", f"[{listed}]"))
        except ValueError:
            numbers = []
        if not (target and numbers):
            raise InputError(
                "--prior takes NAME=NUMBERS, such as tau=2, pi=3,1 or delta.ITEM=[8,1],[1,8], "
                f"not {text!r}."
            )
        value = numbers[0] if len(numbers) == 1 else numbers
        name, _, part = target.strip().partition(".")
        if part and isinstance(priors.setdefault(name, {}), dict):
            _add(priors[name], part, value, "--prior")
        else:
            _add(priors, name, value, "--prior")
    return priors


def sample_arguments(args: Namespace, engines: Collection[str]) -> dict[str, dict[str, Any]]:
    """The arguments of `sample`, for each engine. Maximum likelihood has none, and takes none."""
    if ML in engines:
        usual = {"chains": 4, "init": "search", "plain": False, "prior": []}
        for flag in (*usual, "cores", "draws", "ess", "budget", "tune", "backend", "mode"):
            if getattr(args, flag, None) != usual.get(flag):
                raise InputError(f"--{flag} is for sampling, and --engine {ML} does not sample.")
        return {ML: {}}
    if args.command == "fit" and (args.starts is not None or args.errors):
        raise InputError(f"--starts and --errors are for --engine {ML}.")
    common = ("chains", "cores", "draws", "ess", "budget", "tune", "init", "seed")
    own = {"gibbs": {"metropolis": not args.plain}, "pymc": {"backend": args.backend}}
    found = {engine: {n: getattr(args, n) for n in common} | own[engine] for engine in engines}
    for flag, engine in (("plain", "gibbs"), ("backend", "pymc")):
        if getattr(args, flag) and engine not in found:
            raise InputError(f"--{flag} is for the {engine} engine, which --engine leaves out.")
    return found


def states_of(text: str) -> int | list[int]:
    """``3`` as a number of states, or ``2,3`` as one for each wave."""
    if not re.fullmatch(r"\s*-?\d{1,9}\s*(,\s*\d{1,9}\s*)*", text):
        raise InputError(f"--states takes a number, or one for each wave as in 2,3, not {text!r}.")
    counts = list(map(int, text.split(",")))
    return counts if len(counts) > 1 else counts[0]


def state_counts(text: str) -> list[int]:
    """``1-6`` or ``2,3,5`` as a list."""
    counts: list[int] = []
    for entry in words([text]):
        ends = re.fullmatch(r"(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?", entry)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= MOST_CANDIDATES:
            raise InputError(f"--states takes a short range or list, such as 1-6, not {text!r}.")
        counts += span
    return sorted(set(counts))


def number_or_text(text: str) -> float | str:
    """A flag's value as a number if it is one, unless it is spelt as a code, such as 01."""
    try:
        number = float(text)
    except ValueError:
        return text
    return text if re.match(r"0\d", text) else int(number) if number.is_integer() else number


def contrast_arguments(args: Namespace) -> list[dict[str, Any]]:
    """The arguments of `contrast`, from ``transitions:sex`` or ``prevalence:age=50,70``."""
    at, found = dict[str, Any](), []
    for name, value in map(_named, words(args.at)):
        if name is None or not args.contrast:
            raise InputError("--at takes NAME=VALUE, such as age=50, and goes with --contrast.")
        _add(at, name, number_or_text(_unquoted(value)), "--at")
    for text in args.contrast:
        of, _, between = text.partition(":")
        if not between:
            raise InputError(
                f"--contrast takes such as transitions:sex or prevalence:age=50,70, not {text!r}."
            )
        name, listed = _named(between)
        sides = {name: list(map(number_or_text, words([listed])))} if name else _unquoted(listed)
        found.append({"of": of.strip(), "between": sides, "at": at})
    return found


def distal_arguments(args: Namespace, outcomes: list[str]) -> list[dict[str, Any]]:
    """The arguments of `distal`, for each of a panel's `outcomes` at each wave and move."""
    if "by_wave" not in args:
        return []
    adjust = tuple(words(args.adjust))
    places = [{"wave": wave} for wave in words(args.by_wave)]
    for move in (own for text in args.by_move for own in _split(text, ",")):
        places.append({"move": " to ".join(map(_unquoted, _split(move, ":")))})
    if args.command == "report" and args.outcome:
        outcomes = words(args.outcome)
    outcomes = [name for name in outcomes if name not in adjust]
    common = {name: getattr(args, name) for name in ("outcome_wave", "method", "first_step")}
    common = {name: value for name, value in (common | {"adjust": adjust}).items() if value}
    if (places or common) and not outcomes:
        raise InputError("These flags need an outcome. Name one with --outcome when you fit.")
    return [{"outcome": name} | own | common for name in outcomes for own in places or [{}]]


def named_files(texts: Iterable[str]) -> list[tuple[str, Path]]:
    """Each ``NAME=FILE``, or a plain file under its own name."""
    pairs = [(None, text) if Path(text).exists() else _named(text) for text in texts]
    return [(name or Path(file).stem, Path(file).expanduser()) for name, file in pairs]


def renamings(texts: Iterable[str]) -> dict[str, str]:
    """``OURS=THEIRS`` pairs as a mapping."""
    found: dict[str, str] = {}
    for ours, theirs in map(_named, words(texts)):
        if not (ours and theirs):
            raise InputError(f"--rename takes OURS=THEIRS, such as tau=Gamma, not {theirs!r}.")
        _add(found, ours, theirs.strip(), "--rename")
    return found
