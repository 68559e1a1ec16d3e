from .data.errors import InputError as InputError
from .data.panel import Panel as Panel
from .data.read import read_panel as read_panel

__version__: str
