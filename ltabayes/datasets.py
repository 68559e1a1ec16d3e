"""Published panels, as `lta.datasets`."""

from ltabayes.data.datasets import marijuana

__all__ = ["marijuana"]
