"""Whether a node comes back closed from a reboot. A startd forgets its drain, so only its switch can do that."""

from typing import Literal

from poolbot.ads.node import Daemon
from poolbot.condor_config.knobs import PERSISTENT_CONFIG
from poolbot.drain.cordon import OVER_THE_FILES
from poolbot.drain.startd_config import read_config
from poolbot.nodes.closed_with import start_obeys
from poolbot.nodes.reader import Startds

Boot = Literal["open", "cordoned", "as its files say"]


def how_it_boots(startds: Startds, startd: Daemon) -> Boot:
    switch = startds.switch
    if not start_obeys(startds.read(startd), switch):
        return "open"
    knobs = read_config(startds.pool, startd, switch).knobs
    lasting = knobs.settable(switch) and knobs.flag(PERSISTENT_CONFIG) and startds.pool.can_persist
    return "cordoned" if lasting or knobs[switch] == OVER_THE_FILES else "as its files say"
