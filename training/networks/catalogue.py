"""Every network, by the name given to `--network NAME[:option=value,...]`."""

import inspect
from typing import Any

from engines.errors import KinegateError
from engines.layout import Layout
from gateway.suggest import suggestion
from training.networks.compact import Compact
from training.networks.network import Network
from training.options import parse_options

NETWORKS: dict[str, tuple[type[Network], dict[str, Any]]] = {
    "compact": (Compact, {}),
}


def build_network(spec: str, layout: Layout, classes: int) -> Network:
    name, _, options = spec.partition(":")
    if name not in NETWORKS:
        raise KinegateError(f"unknown network {name!r}. {suggestion(name, NETWORKS)}")
    kind, preset = NETWORKS[name]
    parameters = inspect.signature(kind.__init__).parameters.values()
    types = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    chosen = parse_options(filter(None, options.split(",")), types, name)
    return kind(layout, classes, **preset | chosen)
