import pytensor
import pytest


@pytest.fixture(autouse=True)
def no_c_compiler():
    """As on a user's laptop. It also spares an interpreted scan the compiling of its step."""
    with pytensor.config.change_flags(cxx=""):
        yield
