"""The attributes that a job's owner may have meant, in place of one that no node has."""

import re
import string
from functools import lru_cache

from poolbot.classads.expr import Ad, attributes

# What condor_submit asks for by itself, and what every slot has.
_FAMILIAR = attributes(
    "arch opsys condorversion cpus memory disk gpus filesystemdomain hasfiletransfer hasfiletransferpluginmethods",
    "machine name opsysandver opsysmajorver hasdocker hassingularity hascontainer availablegpus",
)
_MOST_DOUBTED = 2


@lru_cache(maxsize=8)
def slips_of(name: str) -> dict[str, str]:
    """Each name that is one slip of the hand away, by its lower case. The collector cannot list the names that it has."""
    if not re.fullmatch(r"[A-Za-z]\w{2,30}", name):
        return {}
    cuts = [(name[:index], name[index:]) for index in range(1, len(name) + 1)]
    letters = ("", *string.ascii_lowercase)
    slips = {head + letter + tail[skip:] for head, tail in cuts for letter in letters for skip in (0, 1)}
    slips |= {head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1}
    return {slip.lower(): slip for slip in sorted(slips)}


def likely_slips(job: Ad) -> set[str]:
    """To ask for with the slots, which costs the collector less than a second query."""
    doubted = sorted(job.behind(["Requirements"]).difference(job.values, _FAMILIAR))
    return {slip for name in doubted[:_MOST_DOUBTED] for slip in slips_of(name)}
