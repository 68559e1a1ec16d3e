from . import datasets as datasets
from .comparisons.convergence import ConvergenceWarning as ConvergenceWarning
from .comparisons.inference_data import model_of as model_of
from .comparisons.inference_data import with_log_likelihood as with_log_likelihood
from .comparisons.sampling import sample as sample
from .comparisons.storage import load as load
from .comparisons.storage import save as save
from .data.errors import InputError as InputError
from .data.panel import Panel as Panel
from .data.read import read_panel as read_panel
from .exact.likelihood import log_likelihood as log_likelihood
from .exact.maximum import maximum_likelihood as maximum_likelihood
from .models.model import pymc_model as pymc_model
from .results.effects import odds_ratios as odds_ratios
from .results.margins import initial_states as initial_states
from .results.margins import transitions as transitions
from .results.parameters import estimates as estimates
from .results.parameters import profiles as profiles
from .results.parameters import summary as summary
from .results.trends import flows as flows
from .results.trends import forecast as forecast
from .results.trends import prevalence as prevalence
from .spec.model import LTA as LTA
from .spec.priors import Priors as Priors
from .spec.simulation import simulate as simulate

__version__: str
