"""What rules a method out on a node, and how each obstacle reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from poolbot.drain.model import NotLasting
from poolbot.drain.safety import Hazard
from poolbot.reply.words import agree, count, listing

Kind = (
    Hazard
    | NotLasting
    | Literal[
        "no-switch",
        "switch-ignored",
        "switch-can-crash",
        "switch-not-settable",
        "guard-reads-switch",
        "defrag-ignores-switch",
        "no-close-by",
        "closed-otherwise",
        "busy",
        "no-marked-drain",
        "needs-cordon",
        "unread-jobs",
        "arrivals",
        "arrivals-unknown",
        "master-unknown",
        "master-denies",
        "master-silent",
        "not-in-daemon-list",
        "others-drain-evicts",
        "others-drain",
        "others-stop-evicts",
        "others-stop",
    ]
)
_WORDS: Mapping[Kind, str] = {
    "own-retirement": "{jobs} would be evicted, for having a retirement time of {their} own",
    "accepted-while-draining": "{jobs} started during an earlier drain, so any later drain would evict {them}",
    "already-retiring": "the node's policy has already given notice to {jobs}, which this would undo",
    "vacate-time": "{jobs} could be evicted early, to allow for {their} vacate time",
    "policy-sees-drain": "its PREEMPT or SUSPEND policy would act differently on {jobs} once the node is draining",
    "retirement-ends": "its MaxJobRetirementTime overrides the drop-in or the stop, and could evict {jobs}",
    "guard-stops": "its PREEMPT would no longer evict {jobs} as it does on an open node",
    "not-persistent": "its startd lacks the lines of cordon.conf that enable persistent config",
    "no-config-val": "condor_config_val is not installed on poolbot's host",
    "no-switch": "it has no {switch} switch",
    "switch-ignored": "its START does not obey {switch}",
    "switch-can-crash": (
        "its HTCondor can crash, and lose its jobs, once {switch} makes START false on static slots. "
        "Write the switch into START only as cordon.conf does, or upgrade HTCondor"
    ),
    "switch-not-settable": "its {switch} cannot be set remotely",
    "guard-reads-switch": "its {detail} depends on {switch}, so the cordon itself could evict jobs",
    "defrag-ignores-switch": "defrag is draining it, and its DEFRAG_REQUIREMENTS is not shown to obey {switch}",
    "no-close-by": "It lacks this release's cordon.conf, whose CloseBy lets short jobs in.",
    "closed-otherwise": "It is closed, or would be, by something other than a cordon.",
    "busy": "it runs {number}",
    "no-marked-drain": "it lacks the marked-drain drop-in",
    "needs-cordon": "only a cordon can take over someone else's drain or stop",
    "unread-jobs": "the {ads} of {jobs} could not be read",
    "arrivals": "{jobs} could start there during the stop, and would then be evicted",
    "arrivals-unknown": "it is unknown which jobs could start there meanwhile: {detail}",
    "master-unknown": "the collector does not show which master runs it",
    "master-denies": "poolbot is not in its master's ALLOW_ADMINISTRATOR",
    "master-silent": "its master does not answer",
    "not-in-daemon-list": "its master's DAEMON_LIST has no entry {detail}",
    "others-drain-evicts": "Someone else's drain may evict its jobs ({detail}). Undrain it first.",
    "others-drain": "Someone else's drain holds it ({detail}), and could end at any time. Undrain it first.",
    "others-stop-evicts": "Someone else is stopping or restarting its startd, which may evict {jobs}.",
    "others-stop": "Someone else is stopping or restarting its startd, and it would come back open: {because}.",
}


@dataclass(frozen=True)
class Obstacle:
    kind: Kind
    jobs: tuple[str, ...] = ()
    switch: str = ""
    detail: str = ""  # a knob's name, a drain's reason or a daemon's error
    because: tuple[Obstacle, ...] = ()


def describe(*obstacles: Obstacle) -> str:
    return "; ".join(map(_describe, obstacles))


def _describe(obstacle: Obstacle) -> str:
    jobs = list(dict.fromkeys(obstacle.jobs))  # the ranks of a parallel job share an id
    return _WORDS[obstacle.kind].format(
        jobs=listing(jobs),
        number=count(len(obstacle.jobs), "job"),
        their=agree(len(jobs), "its", "their"),
        them=agree(len(jobs), "it", "them"),
        ads=agree(len(jobs), "ad", "ads"),
        switch=obstacle.switch,
        detail=obstacle.detail,
        because=describe(*obstacle.because),
    )
