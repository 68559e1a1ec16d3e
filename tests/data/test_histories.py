import numpy as np
import pytest

from ltabayes.data.histories import MANY_ROWS, distinct_rows


@pytest.mark.parametrize("rows", [50, 3 * MANY_ROWS])
@pytest.mark.parametrize("levels", [1, 2, 16, 256, 300, 10**9])
@pytest.mark.parametrize("columns", [1, 2, 9])
def test_distinct_rows_come_in_the_order_of_their_bytes(rows, levels, columns):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, levels - 1, (rows, columns))[rng.integers(rows, size=rows)]
    numbers = rng.choice([np.nan, 0.5], rows) if columns > 1 else np.zeros(rows)
    keys = [own.tobytes() + number.tobytes() for own, number in zip(codes, numbers, strict=True)]
    first = {key: row for row, key in reversed(list(enumerate(keys)))}
    found, kind = distinct_rows(codes, numbers)
    assert found.tolist() == [first[key] for key in sorted(first)]
    assert found[kind].tolist() == [first[key] for key in keys]
