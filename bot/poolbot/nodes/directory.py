"""Nodes by every name that a person might call them."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from poolbot.ads.names import short


class Directory:
    def __init__(self, hosts: Mapping[str, str]) -> None:
        """`hosts` gives each node's machine."""
        self.short_names = Counter(map(short, hosts))
        self._by_alias: dict[str, set[str]] = defaultdict(set)
        for node, host in hosts.items():
            for alias in (node, short(node), host, short(host)):
                self._by_alias[alias].add(node)

    def find(self, name: str) -> set[str]:
        return self._by_alias.get(name.rstrip("."), set())
