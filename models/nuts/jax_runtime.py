"""Using JAX without touching the user's: neither its settings nor its devices."""

import sys
from functools import cache
from typing import Any
from unittest.mock import patch

import jax
from jax._src.xla_bridge import backends_are_initialized
from jaxlib.xla_client import make_cpu_client
from pytensor.gradient import DisconnectedGrad
from pytensor.graph import FunctionGraph


@cache
def own_device() -> Any:
    """A CPU device that the rest of the process does not see."""
    # Handing a gradient to another thread takes as long as computing it, on a small panel.
    client: Any = make_cpu_client(asynchronous=False)
    return client.devices()[0]


def has_started() -> bool:
    """Whether we or the user have run JAX, in this process or before it was forked."""
    return bool(own_device.cache_info().currsize or backends_are_initialized())


@cache
def import_pytensors_jax() -> None:
    """Import PyTensor's JAX backend, and let JAX's gradients stop where PyTensor's would."""
    if "pytensor.link.jax.dispatch" not in sys.modules:
        _import_quietly()
    from pytensor.link.jax.dispatch import jax_funcify

    jax_funcify.register(DisconnectedGrad, lambda *_, **__: jax.lax.stop_gradient)


def _import_quietly() -> None:
    """Put off the settings that the backend makes for the process.

    The user's own PyMC models need them, and get them when the first is compiled for JAX.
    """
    with patch.object(jax.config, "update") as update:
        from pytensor.link.jax.dispatch import jax_funcify
    convert, put_off = jax_funcify.dispatch(FunctionGraph), update.call_args_list

    @jax_funcify.register(FunctionGraph)
    def convert_for_anyone(graph: FunctionGraph, *args: Any, **kwargs: Any) -> Any:
        while put_off and jax.config.jax_default_device is not own_device():
            jax.config.update(*put_off.pop(0).args)
        return convert(graph, *args, **kwargs)
