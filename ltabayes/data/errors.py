"""The one error for anything that the user can put right."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad data or a bad option. The message names the cause and the remedy."""


def nearest_hint(name: object, known: Iterable[object]) -> str:
    """A sentence that suggests the known name nearest to a mistyped one, or lists a few."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    if close := difflib.get_close_matches(str(name).casefold(), choices, n=1):
        return f"Did you mean {choices[close[0]]!r}?"
    if not choices:
        return "There are none."
    listed = ", ".join(repr(choice) for choice in list(choices.values())[:12])
    return f"Choose from {listed}{', ...' if len(choices) > 12 else ''}."
