"""What people have done about an alert."""

from poolbot.clock import Clock
from poolbot.oncall.model import Incident
from poolbot.operations.audit import Audit
from poolbot.operations.model import Operation
from poolbot.operations.tables import OperationsTable

_REMEDIES = {  # the kinds of operation that bear on a kind of alert
    "evictions": ("defrag", "preemption"),
    "override": ("defrag", "preemption"),
    "reopened": ("drain", "undrain"),
}
_OUTCOMES = {"failed": " (it failed)", "unknown": " (its outcome is unknown)"}
_LOOKED_AT, _MOST_TOLD = 50, 5


def done_about(table: OperationsTable, audit: Audit, clock: Clock, incident: Incident) -> list[str]:
    def bears_on_it(operation: Operation) -> bool:
        if incident.nodes:
            return not table.results(operation).keys().isdisjoint(incident.nodes)
        return operation.kind in _REMEDIES.get(incident.kind, ())

    since = [
        each
        for each in table.in_state("done", "failed", "unknown", limit=_LOOKED_AT)
        if each.confirmed >= incident.started
    ]
    done = [
        (each.confirmed, f"{each.actor.name} confirmed {each.summary}{_OUTCOMES.get(each.state, '')}")
        for each in filter(bears_on_it, since)
    ]
    forgotten = [each for each in audit.of_actions(["forgotten"], incident.started) if each.target in incident.nodes]
    done += [(each.at, f"{each.actor} had {each.target} forgotten") for each in forgotten]
    return [f"{clock.show(at)}: {text}" for at, text in sorted(done)[-_MOST_TOLD:]]
