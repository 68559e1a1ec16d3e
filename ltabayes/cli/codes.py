"""The command line's exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    """`FAULT` is also what Python gives a crash."""

    OK = 0
    FAULT = 1
    BAD_INPUT = 2
    DISAGREE = 3
    INCONCLUSIVE = 4
    INTERRUPTED = 130


BY_VERDICT = {"agree": Exit.OK, "disagree": Exit.DISAGREE, "inconclusive": Exit.INCONCLUSIVE}
