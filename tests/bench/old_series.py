"""The speed targets on HTCondor 23.9."""

from tests.bench import targets


def measure():
    return targets.measure("23.9")
