"""A folder in which each file is one of a kind, such as a cause."""

import pkgutil
from importlib import import_module
from types import ModuleType


def in_order(package: str) -> dict[str, ModuleType]:
    """By the name that people see, and in the order of each file's ORDER."""
    names = [found.name for found in pkgutil.iter_modules(import_module(package).__path__)]
    modules = {name.replace("_", "-"): import_module(f"{package}.{name}") for name in names}
    return dict(sorted(modules.items(), key=lambda item: item[1].ORDER))
