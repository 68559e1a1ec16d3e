"""Distal outcomes, for `fit` and `report`."""

from argparse import Namespace
from typing import Any

from ltabayes.cli.printing import say, working, wrapped
from ltabayes.cli.rivals import show_section
from ltabayes.cli.syntax import distal_arguments
from ltabayes.data.errors import InputError
from ltabayes.results.distal.analysis import analyse
from ltabayes.results.distal.question import pose
from ltabayes.results.distal.table import Analysis
from ltabayes.results.report.outcomes import outcome_sections
from ltabayes.results.tables.common import Fit
from ltabayes.spec.model import LTA


def checked_requests(model: LTA, args: Namespace, is_maximum: bool) -> list[dict[str, Any]]:
    """The arguments of `distal` for each table, with a mistaken flag refused before any fit."""
    names = [outcome.name for outcome in model.panel.outcomes]
    for request in (requests := distal_arguments(args, names)):
        if len(request) > 1 or request["outcome"] not in names:
            pose(model, is_maximum, **request)
    return requests


def show_outcomes(fit: Fit, requests: list[dict[str, Any]], args: Namespace) -> list[Analysis]:
    """Print each analysis, and give them for the report. One that fails must not cost the rest."""
    found = []
    for request in (own for at, own in enumerate(requests) if own not in requests[:at]):
        try:
            with working("outcomes", args):
                found.append(analyse(fit, **request))
        except InputError as error:
            say(wrapped(f"No table of {request['outcome']}: {error}"))
            continue
        for section in outcome_sections(found[-1]):
            show_section(section)
    return found
