from . import datasets as datasets
from .data.errors import InputError as InputError
from .data.panel import Panel as Panel
from .data.read import read_panel as read_panel
from .models.model import pymc_model as pymc_model
from .spec.model import LTA as LTA
from .spec.priors import Priors as Priors
from .spec.simulation import simulate as simulate

__version__: str
