"""Alerts. Each kind has one message while it lasts, kept up to date and then marked resolved. None changes the pool."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import ceil

from poolbot.ads.names import brief, short
from poolbot.history.causes import blamed_on
from poolbot.history.history import History
from poolbot.history.intent import Meant
from poolbot.history.jobs_view import jobs_steps
from poolbot.history.runs_table import Selection, Total
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import cause_table, describe_gaps, why_steps
from poolbot.nodes.states import Nodes
from poolbot.oncall.findings import Finding, Kind, node_findings, queue_findings
from poolbot.oncall.model import DigestMark, Incident
from poolbot.oncall.queues import Queues
from poolbot.oncall.responses import done_about
from poolbot.oncall.settings import AlertSettings
from poolbot.oncall.tables import incidents_in, marks_in
from poolbot.operations.audit import Audit
from poolbot.operations.outbox import Outbox
from poolbot.operations.tables import OperationsTable
from poolbot.reply import Bullets, Reply, Step, Tone
from poolbot.reply.errors import PoolError
from poolbot.reply.words import agree, core_hours, count, span
from poolbot.units import DAY, HOUR

_TIMES_USUAL = 5
_LATE = "Late evictions"  # its mark is kept with those of the digests, whose names are in lower case


class Alerts:
    def __init__(self, settings: AlertSettings, history: History, nodes: Nodes, audit: Audit, outbox: Outbox) -> None:
        self.settings, self.history, self.nodes, self.audit, self.outbox = settings, history, nodes, audit, outbox
        self.found_missing: dict[str, float] = {}  # at which poll, by node
        self.operations = OperationsTable(history.database)
        self.queues = Queues(nodes.collector, settings.window)
        self.database, self.clock = history.database, history.clock
        self.incidents, self.marks = incidents_in(history.database), marks_in(history.database)


@dataclass(frozen=True)
class Alert:
    reply: Reply
    destroying: bool = False  # jobs have been removed for good
    nodes: tuple[str, ...] = ()


def _inflicted(start: float, end: float) -> Selection:
    """A job that breaks a limit is stopped on purpose."""
    return Selection(start, end, causes=blamed_on("pool", "rival", "unclear"), meant=[Meant.NO])


def _alarming(alerts: Alerts, in_a_window: Total, since: float, share: float = 1) -> bool:
    limits = alerts.settings
    if in_a_window.removed >= limits.removed * share:
        return True
    if in_a_window.evictions < limits.storm * share:
        return False
    usual = alerts.history.runs.total(_inflicted(since - 7 * DAY, since)).evictions * limits.window / (7 * DAY)
    return in_a_window.evictions >= _TIMES_USUAL * usual * share


def _evictions(alerts: Alerts, recent: float, since: float) -> Alert | None:
    # An open alert lasts until it is down to half, or a rate near the limit would open one after another.
    is_open = since < recent
    share = 0.5 if is_open else 1
    if not _alarming(alerts, alerts.history.runs.total(_inflicted(recent, alerts.clock.now())), since, share):
        return None
    return _damage(alerts, _inflicted(since, alerts.clock.now()))


def _late_evictions(alerts: Alerts) -> None:
    """While the service or a schedd is down, evictions leave the window before they are recorded."""
    now, window = alerts.clock.now(), alerts.settings.window
    with alerts.database.transaction():
        newest = alerts.history.runs.last_id()
        # What happened before the service first ran is history, and no news.
        mark = alerts.marks.get(_LATE) or alerts.marks.put(_LATE, DigestMark(0, since=now, last_run=newest))
        start, incident = max(mark.since, now - 7 * DAY), alerts.incidents.get("evictions")
        if newest == mark.last_run or alerts.history.runs.uncounted(start, now):
            return
        alerts.marks.put(_LATE, replace(mark, last_run=newest))
        end = (incident.started if incident else now) - window  # an open alert counts the rest
        late = replace(_inflicted(start, end), stored_after=mark.last_run)
        if not (total := alerts.history.runs.total(late)).evictions:
            return
        first, last = alerts.history.runs.extent(late)
        windows = int((last - first) // window) + 1
        busiest = max(alerts.history.runs.over_time(replace(late, start=first, end=first + windows * window), windows))
        if _alarming(alerts, replace(total, evictions=busiest), first):
            alert = _damage(alerts, late).reply
            answer = f"Recorded late, from {alerts.clock.show(first)} to {alerts.clock.show(last)}. {alert.answer}"
            key = f"incident:late:{now:.0f}:{newest}"
            alerts.outbox.post(key, replace(alert, answer=answer, tone="bad"), channel=alerts.settings.channel)


def _damage(alerts: Alerts, selection: Selection) -> Alert:
    runs = alerts.history.runs
    total, by_cause = runs.total(selection), runs.totals(selection, "cause")
    if not total.removed:  # then it is their number that raised the alarm
        by_cause = dict(sorted(by_cause.items(), key=lambda each: -each[1].evictions))
    worst = next(iter(by_cause))
    what = f"Jobs are being destroyed: {total.removed:,} removed for good" if total.removed else "Eviction storm"
    answer = f"{what}, {count(total.evictions, 'eviction')}, {core_hours(total.core_seconds)} core-hours lost."
    answer += f" The main cause is {worst}."
    # Whose drain it was can take minutes to show, so every drain gets the remedy for defrag's.
    remedies = [Step("", ("runbook", "run", "mass-eviction"), "Plan mass-eviction runbook", "primary")]
    period = f"{ceil((alerts.clock.now() - runs.extent(selection)[0] + 1) / HOUR)}h"
    if worst not in ("defrag", "drain", "unknown"):
        fix = Step("", ("evictions", period, "--cause", worst, "--explain"), "Show the fix")
        remedies = [fix, *remedies] if worst in blamed_on("rival") else [replace(fix, style="primary")]
    steps = [
        *why_steps(alerts.history, replace(selection, causes=[worst]), 1),
        *jobs_steps(("evictions", period), ()),
        *remedies,
    ]
    return Alert(Reply(answer, [cause_table(by_cause)], steps), destroying=total.removed > 0)


def _lost_overrides(alerts: Alerts, recent: float, since: float) -> Alert | None:
    entries = alerts.audit.of_actions(("override lost", "override restored"), since)
    if not entries or entries[0].at < recent:
        return None
    operation = alerts.operations.get(entries[0].operation)
    verb = "preemption" if operation and operation.kind == "preemption" else "defrag"
    step = Step("See what it is doing:", (verb,), f"Show {verb}", "primary")
    earlier = Bullets([f"Earlier: {entry.text}" for entry in entries[1:4]])
    return Alert(Reply(entries[0].text, [earlier], [step]))


def _reopened_nodes(alerts: Alerts, recent: float, since: float) -> Alert | None:
    entries = alerts.audit.of_actions(("reopened", "closed again"), since)
    still = [
        each.label
        for each in alerts.nodes.closed.all()
        if "reopened" in each.told and each.state == "open" and not each.reopening
    ]
    if not still and (not entries or entries[0].at < recent):
        return None
    names = {short(entry.target) for entry in entries} | set(still)
    outcome = (
        f"{brief(still)} could not be closed again"
        if still
        else f"poolbot closed {agree(len(names), 'it', 'them')} again"
    )
    answer = f"{brief(names)} reopened while drained; {outcome}."
    step = Step("See their state:", ("nodes",), "Show nodes", "primary")
    return Alert(Reply(answer, [Bullets([entry.text for entry in entries[:3]])], [step]))


def _alert_of(findings: Iterable[Finding], kind: Kind) -> Alert | None:
    found = next((finding for finding in findings if finding.kind == kind), None)
    return Alert(Reply(found.text, steps=[found.step]), nodes=found.nodes) if found else None


def _failing_nodes(alerts: Alerts, _recent: float, _since: float) -> Alert | None:
    return _alert_of(node_findings(alerts.nodes.polled_states(), alerts.clock.zone), "failing")


def _missing_nodes(alerts: Alerts, _recent: float, _since: float) -> Alert | None:
    states = alerts.nodes.polled_states()
    if states.partial and states.partial.cause == "restart":
        raise PoolError(str(states.partial))
    # A startd that only restarts is back by the next poll.
    missing = [status for status in states.statuses if status.state == "missing"]
    alerts.found_missing = {each.node: alerts.found_missing.get(each.node, states.at) for each in missing}
    settled, known = states.at - 1.5 * alerts.nodes.collector.poll_interval, alerts.incidents.get("missing")
    gone = [
        each for each in missing if alerts.found_missing[each.node] < settled or (known and each.node in known.nodes)
    ]
    return _alert_of(node_findings(replace(states, statuses=gone), alerts.clock.zone), "missing")


def _holds(alerts: Alerts, _recent: float, _since: float) -> Alert | None:
    queues = alerts.queues.last_polled()
    if queues.holds is None:
        raise PoolError("A schedd could not be read.")
    return _alert_of(queue_findings(queues, alerts.settings, alerts.clock.now()), "holds")


def _negotiator(alerts: Alerts, _recent: float, _since: float) -> Alert | None:
    queues = alerts.queues.last_polled()
    if isinstance(queues.negotiator, PoolError):
        raise queues.negotiator
    return _alert_of(queue_findings(queues, alerts.settings, alerts.clock.now()), "negotiator")


# Each is given the start of the window and of the incident, and answers with the alert while it lasts.
# One that cannot tell raises PoolError, and its alert stays as it is.
_Watch = Callable[[Alerts, float, float], Alert | None]
_FROM_THE_RECORD: dict[Kind, _Watch] = {
    "evictions": _evictions,
    "override": _lost_overrides,
    "reopened": _reopened_nodes,
}
_WATCHES: dict[Kind, _Watch] = {
    **_FROM_THE_RECORD,
    "failing": _failing_nodes,
    "missing": _missing_nodes,
    "holds": _holds,
    "negotiator": _negotiator,
}


def recorded_findings(alerts: Alerts) -> Iterator[Finding]:
    """Judged anew, so that they are right with no service too."""
    for kind, watch in _FROM_THE_RECORD.items():
        if alert := _look(alerts, watch, alerts.incidents.get(kind)):
            yield Finding(kind, alert.reply.answer, alert.reply.steps[-1])


def _look(alerts: Alerts, watch: _Watch, known: Incident | None) -> Alert | None:
    now, window = alerts.clock.now(), alerts.settings.window
    return watch(alerts, now - window, min(now, known.started if known else now) - window)


_ENDINGS = {
    "failing": "no open node is failing now",
    "missing": "each node is back, closed or forgotten",
    "holds": "the holds have slowed. Jobs that were held stay so until they are released",
    "negotiator": "the negotiator is running",
}


def _resolution(alerts: Alerts, incident: Incident, footnote: str, done: Bullets) -> dict[str, Reply]:
    now, window = alerts.clock.now(), alerts.settings.window
    unread = (
        describe_gaps(recorded_gaps(alerts.history, now - window, now), alerts.clock)
        if incident.kind == "evictions"
        else []
    )
    verdict = "It may be over, but not everything could be read" if unread else "Resolved"
    tone: Tone = "warning" if unread else "good"
    blocks = [Bullets(unread[:4], "Could not be read")] if unread else []
    return {
        incident.message_key: Reply(
            f"{verdict}. It was: {incident.answer}", [done, *blocks], tone=tone, footnote=footnote
        ),
        f"{incident.message_key}:end": Reply(
            f"{verdict}: {_ENDINGS.get(incident.kind, f'the last {span(window)} showed no cause for alarm')}.",
            tone=tone,
        ),
    }


def raise_alerts(alerts: Alerts) -> None:
    _late_evictions(alerts)
    for kind, watch in _WATCHES.items():
        known = alerts.incidents.get(kind)
        try:
            alert = _look(alerts, watch, known)
        except PoolError:
            continue
        if alert or known:
            with alerts.database.transaction():
                _tell(alerts, kind, alert, known)


def _tell(alerts: Alerts, kind: Kind, alert: Alert | None, known: Incident | None) -> None:
    now, settings = alerts.clock.now(), alerts.settings
    # An edit wakes nobody, so nodes that join long afterwards get a message of their own.
    if alert and known and set(alert.nodes) - set(known.nodes) and now - known.started > settings.window:
        replaced = Reply(f"A later alert carries this on. It was: {known.answer}")
        alerts.outbox.post(known.message_key, replaced, channel=settings.channel)
        known = None
    incident = known or Incident(kind, now)
    opened = f"Alert opened {alerts.clock.show(incident.started)}"
    done = Bullets(
        done_about(alerts.operations, alerts.audit, alerts.clock, incident) if known else [], "Done about it"
    )
    if alert:
        nodes = tuple(sorted({*incident.nodes, *alert.nodes}))
        alerts.incidents.put(
            kind, replace(incident, answer=alert.reply.answer, destroying=alert.destroying, nodes=nodes)
        )
        messages = {
            incident.message_key: replace(alert.reply, blocks=[done, *alert.reply.blocks], tone="bad", footnote=opened)
        }
        if known and alert.destroying and not known.destroying:
            messages[f"{incident.message_key}:worse"] = Reply(alert.reply.answer, tone="bad")
    else:
        alerts.incidents.delete(kind)
        messages = _resolution(alerts, incident, opened, done)
    for key, reply in messages.items():
        parent = "" if key == incident.message_key else incident.message_key
        alerts.outbox.post(key, reply, channel=settings.channel, parent=parent)
