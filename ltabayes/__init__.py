"""Bayesian latent transition analysis, with two independent samplers that check each other."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that
# `ltabayes --help` starts at once and a Gibbs fit never imports PyMC.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
