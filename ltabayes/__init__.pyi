from .data.errors import InputError as InputError
from .data.panel import Panel as Panel

__version__: str
