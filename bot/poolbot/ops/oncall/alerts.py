"""Alerts. Each kind has one message while it lasts, kept up to date and then marked resolved. None changes the pool."""

from collections.abc import Callable
from dataclasses import replace

from poolbot.core.causes import blamed_on
from poolbot.core.names import brief, short
from poolbot.core.oncall import Incident
from poolbot.core.reply import Bullets, Reply, Step, Tone
from poolbot.core.times import DAY
from poolbot.core.words import agree, core_hours, count, span
from poolbot.ops.explaining.totals import cause_table, describe_gaps, why_steps
from poolbot.ops.recording.schedds import recorded_gaps
from poolbot.ops.site import Site
from poolbot.store.runs import Selection

_TIMES_USUAL = 5
_DESTROYED = "Jobs are being destroyed"


def _evictions(site: Site, recent: float, since: float) -> Reply | None:
    runs, now, limits = site.store.runs, site.now(), site.settings.alerts
    inflicted = blamed_on("pool", "rival", "unclear")  # a job that breaks a limit is stopped on purpose
    lately = runs.total(Selection(recent, now, causes=inflicted))
    # An open alert lasts until it is down to half, or a rate near the limit would open one after another.
    share = 0.5 if since < recent else 1
    if lately.removed < limits.removed * share:
        if lately.evictions < limits.storm * share:
            return None
        usual = runs.total(Selection(since - 7 * DAY, since, causes=inflicted)).evictions * limits.window / (7 * DAY)
        if lately.evictions < _TIMES_USUAL * usual * share:
            return None
    selection = Selection(since, now, causes=inflicted)
    total, by_cause = runs.total(selection), runs.totals(selection, "cause")
    worst = max(by_cause, key=lambda cause: (by_cause[cause].removed, by_cause[cause].evictions))
    what = f"{_DESTROYED}: {total.removed:,} removed for good" if total.removed else "Eviction storm"
    answer = f"{what}, {count(total.evictions, 'eviction')}, {core_hours(total.core_seconds)} core-hours lost."
    answer += f" The main cause is {worst}."
    # Whose drain it was can take minutes to show, so every drain gets the remedy for defrag's.
    remedy = Step("", ("runbook", "run", "mass-eviction"), "Plan mass-eviction runbook", "primary")
    if worst not in ("defrag", "drain", "unknown"):
        remedy = Step("", ("evictions", "1h", "--cause", worst, "--explain"), "Show the fix", "primary")
    return Reply(answer, [cause_table(by_cause)], [*why_steps(site, replace(selection, causes=[worst]), 1), remedy])


def _lost_overrides(site: Site, recent: float, since: float) -> Reply | None:
    entries = site.store.audit.of_actions(("override lost", "override restored"), since)
    if not entries or entries[0].at < recent:
        return None
    step = Step("See what it is doing:", ("defrag",), "Show defrag", "primary")
    return Reply(entries[0].text, [Bullets([f"Earlier: {entry.text}" for entry in entries[1:4]])], [step])


def _reopened_nodes(site: Site, recent: float, since: float) -> Reply | None:
    entries = site.store.audit.of_actions(("reopened", "closed again"), since)
    still = [
        each.label
        for each in site.store.closures.all()
        if "reopened" in each.told and each.state == "open" and not each.reopening
    ]
    if not still and (not entries or entries[0].at < recent):
        return None
    names = {short(entry.target) for entry in entries} | set(still)
    now = (
        f"{brief(still)} could not be closed again"
        if still
        else f"poolbot closed {agree(len(names), 'it', 'them')} again"
    )
    answer = f"{brief(names)} reopened while drained; {now}."
    return Reply(
        answer,
        [Bullets([entry.text for entry in entries[:3]])],
        [Step("See their state:", ("nodes",), "Show nodes", "primary")],
    )


# Each is given the start of the window and of the incident, and answers with the alert while it lasts.
_WATCHES: dict[str, Callable[[Site, float, float], Reply | None]] = {
    "evictions": _evictions,
    "override": _lost_overrides,
    "reopened": _reopened_nodes,
}


def _resolution(site: Site, incident: Incident, footnote: str) -> dict[str, Reply]:
    now, window = site.now(), site.settings.alerts.window
    unread = describe_gaps(site, recorded_gaps(site, now - window, now)) if incident.kind == "evictions" else []
    verdict = "It may be over, but not everything could be read" if unread else "Resolved"
    tone: Tone = "warning" if unread else "good"
    blocks = [Bullets(unread[:4], "Could not be read")] if unread else []
    return {
        incident.message_key: Reply(f"{verdict}. It was: {incident.answer}", blocks, tone=tone, footnote=footnote),
        f"{incident.message_key}:end": Reply(
            f"{verdict}: the last {span(window)} showed no cause for alarm.", tone=tone
        ),
    }


def raise_alerts(site: Site) -> None:
    store, now, settings = site.store, site.now(), site.settings.alerts
    for kind, watch in _WATCHES.items():
        known = store.incidents.get(kind)
        incident = known or Incident(kind, now)
        alert = watch(site, now - settings.window, min(now, incident.started) - settings.window)
        if not alert and not known:
            continue
        opened = f"Alert opened {site.clock(incident.started)}"
        with store.transaction():
            if alert:
                store.incidents.put(kind, replace(incident, answer=alert.answer))
                letters = {incident.message_key: replace(alert, tone="bad", footnote=opened)}
                if known and alert.answer.startswith(_DESTROYED) and not known.answer.startswith(_DESTROYED):
                    letters[f"{incident.message_key}:worse"] = Reply(alert.answer, tone="bad")  # an edit wakes nobody
            else:
                store.incidents.delete(kind)
                letters = _resolution(site, incident, opened)
            for key, reply in letters.items():
                parent = "" if key == incident.message_key else incident.message_key
                site.post(key, reply, channel=settings.channel, parent=parent)
