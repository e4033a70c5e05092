"""Alerts. Each kind has one message while it lasts, kept up to date and then marked resolved. None changes the pool."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

from poolbot.core.causes import blamed_on
from poolbot.core.names import brief, short
from poolbot.core.oncall import DigestMark, Incident
from poolbot.core.reply import Bullets, Reply, Step, Tone
from poolbot.core.times import DAY, HOUR
from poolbot.core.words import agree, core_hours, count, span
from poolbot.ops.explaining.totals import cause_table, describe_gaps, why_steps
from poolbot.ops.recording.schedds import recorded_gaps
from poolbot.ops.site import Site
from poolbot.store.runs import Selection, Total

_TIMES_USUAL = 5
_LATE = "Late evictions"  # its mark is kept with those of the digests, whose names are in lower case


def _inflicted(start: float, end: float) -> Selection:
    """A job that breaks a limit is stopped on purpose."""
    return Selection(start, end, causes=blamed_on("pool", "rival", "unclear"))


def _alarming(site: Site, in_a_window: Total, since: float, share: float = 1) -> bool:
    limits = site.settings.alerts
    if in_a_window.removed >= limits.removed * share:
        return True
    if in_a_window.evictions < limits.storm * share:
        return False
    usual = site.store.runs.total(_inflicted(since - 7 * DAY, since)).evictions * limits.window / (7 * DAY)
    return in_a_window.evictions >= _TIMES_USUAL * usual * share


def _evictions(site: Site, recent: float, since: float) -> Reply | None:
    # An open alert lasts until it is down to half, or a rate near the limit would open one after another.
    share = 0.5 if since < recent else 1
    if not _alarming(site, site.store.runs.total(_inflicted(recent, site.now())), since, share):
        return None
    return _damage(site, _inflicted(since, site.now()))


def _late_evictions(site: Site) -> None:
    """While the service or a schedd is down, evictions leave the window before they are recorded."""
    store, now, window = site.store, site.now(), site.settings.alerts.window
    with store.transaction():
        newest = store.runs.last_id()
        # What happened before the service first ran is history, and no news.
        mark = store.digests.get(_LATE) or store.digests.put(_LATE, DigestMark(0, since=now, last_run=newest))
        start, incident = max(mark.since, now - 7 * DAY), store.incidents.get("evictions")
        if newest == mark.last_run or store.runs.uncounted(start, now):
            return
        store.digests.put(_LATE, replace(mark, last_run=newest))
        end = (incident.started if incident else now) - window  # an open alert counts the rest
        late = replace(_inflicted(start, end), stored_after=mark.last_run)
        if not (total := store.runs.total(late)).evictions:
            return
        first, last = store.runs.extent(late)
        windows = int((last - first) // window) + 1
        busiest = max(store.runs.over_time(replace(late, start=first, end=first + windows * window), windows))
        if _alarming(site, replace(total, evictions=busiest), first):
            alert = _damage(site, late)
            answer = f"Recorded late, from {site.clock(first)} to {site.clock(last)}. {alert.answer}"
            key = f"incident:late:{now:.0f}:{newest}"
            site.post(key, replace(alert, answer=answer, tone="bad"), channel=site.settings.alerts.channel)


def _damage(site: Site, selection: Selection) -> Reply:
    runs = site.store.runs
    total, by_cause = runs.total(selection), runs.totals(selection, "cause")
    worst = max(by_cause, key=lambda cause: (by_cause[cause].removed, by_cause[cause].evictions))
    what = f"Jobs are being destroyed: {total.removed:,} removed for good" if total.removed else "Eviction storm"
    answer = f"{what}, {count(total.evictions, 'eviction')}, {core_hours(total.core_seconds)} core-hours lost."
    answer += f" The main cause is {worst}."
    # Whose drain it was can take minutes to show, so every drain gets the remedy for defrag's.
    remedy = Step("", ("runbook", "run", "mass-eviction"), "Plan mass-eviction runbook", "primary")
    if worst not in ("defrag", "drain", "unknown"):
        period = f"{ceil((site.now() - runs.extent(selection)[0] + 1) / HOUR)}h"
        remedy = Step("", ("evictions", period, "--cause", worst, "--explain"), "Show the fix", "primary")
    steps = [*why_steps(site, replace(selection, causes=[worst]), 1), remedy]
    return Reply(answer, [cause_table(by_cause)], steps, {"removed": total.removed})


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
    _late_evictions(site)
    for kind, watch in _WATCHES.items():
        known = store.incidents.get(kind)
        incident = known or Incident(kind, now)
        alert = watch(site, now - settings.window, min(now, incident.started) - settings.window)
        if not alert and not known:
            continue
        opened = f"Alert opened {site.clock(incident.started)}"
        with store.transaction():
            if alert:
                destroying = bool(alert.data.get("removed"))
                store.incidents.put(kind, replace(incident, answer=alert.answer, destroying=destroying))
                letters = {incident.message_key: replace(alert, tone="bad", footnote=opened)}
                if known and destroying and not known.destroying:
                    letters[f"{incident.message_key}:worse"] = Reply(alert.answer, tone="bad")  # an edit wakes nobody
            else:
                store.incidents.delete(kind)
                letters = _resolution(site, incident, opened)
            for key, reply in letters.items():
                parent = "" if key == incident.message_key else incident.message_key
                site.post(key, reply, channel=settings.channel, parent=parent)
