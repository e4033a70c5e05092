"""Reading every source once, for all the screens that say how the pool is."""

from dataclasses import dataclass
from typing import get_args

from poolbot.history.recorder import catch_up
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import describe_gaps
from poolbot.nodes.status import NodeStates
from poolbot.oncall.alerts import recorded_findings
from poolbot.oncall.findings import Finding, Kind, node_findings, queue_findings
from poolbot.oncall.queues import QueueState
from poolbot.oncall.sources import DigestSources
from poolbot.reply import Step
from poolbot.reply.errors import PoolError


@dataclass(frozen=True)
class Survey:
    findings: list[Finding]  # worst first
    unknown: list[str]
    nodes: NodeStates | None
    queues: QueueState | None

    @property
    def lines(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @property
    def steps(self) -> list[Step]:
        return list(dict.fromkeys(finding.step for finding in self.findings))


def survey(sources: DigestSources) -> Survey:
    """In the service this asks no daemon."""
    alerts, history, clock = sources.alerts, sources.history, sources.clock
    catch_up(history)
    findings, unknown = list(recorded_findings(alerts)), []
    nodes = queues = None
    try:
        nodes = sources.nodes.recent()
        findings += node_findings(nodes, clock.zone)
        unknown += [str(nodes.partial)] if nodes.partial and not nodes.partial.bounded else []
    except PoolError as error:
        unknown.append(f"The nodes: {error}")
    try:
        queues = alerts.queues.recent(served=history.database.served)
        findings += queue_findings(queues, alerts.settings, clock.now())
        unknown += queues.analysis.unread
        unknown += [str(queues.negotiator)] if isinstance(queues.negotiator, PoolError) else []
    except PoolError as error:
        unknown.append(f"The jobs: {error}")
    unknown += describe_gaps(recorded_gaps(history, clock.now(), clock.now()), clock)
    findings.sort(key=lambda finding: get_args(Kind).index(finding.kind))
    return Survey(findings, list(dict.fromkeys(unknown)), nodes, queues)
