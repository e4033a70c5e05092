"""One daemon's configuration: its host's files, then persistent values, then runtime values."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from poolbot.classads.expr import holds
from poolbot.condor_config import read_config
from poolbot.condor_config.defaults import DEFAULTS

_read = lru_cache(maxsize=512)(read_config)


class Layers:
    def __init__(self, subsystem, files):
        self._subsystem = subsystem
        self._files = files  # the host's own list, so a later edit shows at the next reconfig
        self.persistent, self.runtime = {}, {}  # as written, which may not be in force yet
        self._enabled = {}
        self._config = None

    def start(self):
        """The two switches are read only now. After a mere reconfig they read as true, and setting still fails."""
        self.runtime.clear()
        self._config = _read(tuple(self._files))
        self._enabled = {layer: self.flag(f"ENABLE_{layer}_CONFIG") for layer in ("persistent", "runtime")}
        self.reload()

    def reload(self):
        layers = [
            (layer, values) for layer in self._enabled if self._enabled[layer] and (values := getattr(self, layer))
        ]
        texts = [(layer, "".join(f"{name} = {value}\n" for name, value in values.items())) for layer, values in layers]
        self._config = _read((*self._files, *texts))

    def write(self, layer, name, value):
        """Returns whether the daemon allows it. None takes the entry away."""
        listed = any(fnmatchcase(name.upper(), entry.upper()) for entry in self.items("SETTABLE_ATTRS_ADMINISTRATOR"))
        if not (listed and self._enabled[layer]):
            return False
        if value is None:
            getattr(self, layer).pop(name.lower(), None)
        else:
            getattr(self, layer)[name.lower()] = value
        return True

    def __getitem__(self, name):
        """The value in force, expanded. Empty if there is none."""
        return self._config.value(name, self._subsystem).text

    def flag(self, name):
        return holds(self[name])

    def items(self, name):
        return re.findall(r"[^,\s]+", self[name])

    def matching(self, pattern):
        names = {name.rpartition(".")[2] for name in DEFAULTS} | {each.name for each in self._config.assignments}
        return sorted(name for name in names if re.fullmatch(pattern, name))
