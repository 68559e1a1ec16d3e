import pytest


@pytest.fixture
def undrawn(monkeypatch):
    """Reports without their figures, which take most of a report's time."""
    monkeypatch.setattr("ltabayes.results.report.page._figures", lambda *_: {})
