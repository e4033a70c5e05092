"""What a drain asks for, and what its plan says of each node."""

from dataclasses import dataclass
from typing import Literal

from poolbot.eviction.prediction import Prediction
from poolbot.nodes.closed import ClosedWith, Method

SAFE_METHODS: tuple[Method, ...] = ("cordon", "empty", "marked", "peaceful")  # best first
NotLasting = Literal["not-persistent", "no-config-val"]


@dataclass(frozen=True)
class DrainRequest:
    nodes: str
    reason: str
    method: Method | None = None
    now: bool = False
    deadline: float | None = None
    over_budget: bool = False
    by: str = ""  # the deadline, as it was typed
    backfill: bool = False
    unjudged: str = ""  # the nodes that --where could not be tried on

    @property
    def options(self) -> list[str]:
        """The words that ask for the same again."""
        words = ["--evict"] if self.method == "evict" else ["--method", self.method] if self.method else []
        words += ["--now"] if self.now else []
        words += ["--by", self.by] if self.by else []
        words += ["--backfill"] if self.backfill else []
        return [*words, "--over-budget"] if self.over_budget else words

    def command(self, nodes: str) -> tuple[str, ...]:
        return ("drain", nodes, *self.options, "--", self.reason)


@dataclass(frozen=True)
class NodePlan:
    node: str
    label: str
    machine: str = ""
    cores: int = 0
    method: Method | None = None
    fallback: Method | None = None  # for an empty node, if a job arrives first
    jobs: tuple[Prediction, ...] = ()
    already: Literal["closed", "stopped"] | None = None  # so it needs no closing
    already_by: str = ""
    takeover: bool = False  # from defrag
    replaces_drain: bool = False
    stays_with: str = ""  # who had closed it before an eviction, and why
    kills: bool = False  # with no soft signal
    lasts: bool = False  # through a restart, with no service
    not_lasting: NotLasting | None = None  # of a cordon
    others: Literal["drain", "stop", "switch"] | None = None  # what someone else has closed it with
    others_reason: str = ""  # of that drain
    down: bool = False  # so it is closed when it returns
    idle_core_seconds: float = 0  # expected until the deadline, with no backfill
    backfill: bool = False  # it is to take short jobs
    backfilling: bool = False  # it does so now
    margin: int = 0  # by which backfill must end before the deadline

    @property
    def acts(self) -> bool:
        return not self.already


@dataclass(frozen=True)
class DrainPlan:
    request: DrainRequest
    nodes: tuple[NodePlan, ...]
    new_deadline_for: tuple[str, ...] = ()  # nodes that were closed already

    @property
    def acting(self) -> list[NodePlan]:
        return [plan for plan in self.nodes if plan.acts]

    @property
    def evicting(self) -> list[NodePlan]:
        return [plan for plan in self.acting if plan.method == "evict"]

    @property
    def targets(self) -> list[str]:
        return [plan.node for plan in self.nodes if plan.acts or plan.node in self.new_deadline_for]


@dataclass(frozen=True)
class Opening:
    """What an undrain's plan says of one node."""

    node: str
    label: str
    machine: str = ""
    undo: tuple[ClosedWith, ...] = ()
    drain_reason: str = ""
    operation: str = ""  # that closed it, if it was ours
    by_defrag: bool = False
    closed_by: str = ""
    owner: str = ""  # the id of that person, if it was ours
    reason: str = ""
    jobs: int = 0
    skip: Literal["open", "another's", "taken over", "unread"] | None = None
    error: str = ""  # if it is unread
    persistent: bool = False  # its cordon
    taken_over: bool = False


@dataclass(frozen=True)
class UndrainPlan:
    nodes: tuple[Opening, ...]

    @property
    def acting(self) -> list[Opening]:
        return [opening for opening in self.nodes if not opening.skip]
