"""Keeping the record of failing nodes up to date."""

from collections.abc import Collection, Mapping

from poolbot.classads.expr import one_of
from poolbot.eviction.fate import RUNNING
from poolbot.history.coverage import Source
from poolbot.history.ended_run import ENDED_RUN_ATTRIBUTES, EndedRun, read_running
from poolbot.history.failing import died, find_failing, has_recovered, suspects
from poolbot.history.history import History
from poolbot.history.schedds import daemon_of
from poolbot.operations.audit import Audit
from poolbot.parallel import ask_each
from poolbot.units import DAY

RUNS_JUDGED = 20_000
_RUNNING_JUDGED = 2000  # of each schedd


def note_failing_nodes(history: History) -> None:
    """A node stays failing until jobs live there again, or for a day: it may only have run out of jobs to kill."""
    table, now = history.collector.failing, history.clock.now()
    runs, known = history.every_run.latest(now - DAY, RUNS_JUDGED), table.all()
    # Whoever undrains a node has mended it, or has decided that it is sound.
    undrains = Audit(history.database, history.clock).of_actions(["undrain done"], now - DAY)
    if mended := {entry.target: entry.at for entry in reversed(undrains)}:
        runs = [run for run in runs if run.node not in mended or run.started >= mended[run.node] or not died(run)]
    accused = suspects(runs)
    if not accused and not known:
        return
    runs += _running(history, accused, {*accused, *(each.node for each in known)})
    found = find_failing(runs)
    with history.database.transaction():
        for failing in known:
            if failing.latest < now - DAY or has_recovered(failing, runs):
                table.delete(failing.node)
        for failing in found:
            table.put(failing.node, failing)


def _running(history: History, accused: Mapping[str, list[EndedRun]], nodes: Collection[str]) -> list[EndedRun]:
    """A job that lives has not ended yet, so the record alone would show only the deaths."""
    deaths = [run for runs in accused.values() for run in runs]
    on_them = one_of('toLower(splitSlotName(RemoteHost ?: "")[1])', nodes)
    constraints = [on_them]
    if deaths:
        same_cluster = one_of("ClusterId", (run.cluster for run in deaths))
        same_user = one_of("splitUserName(AccountingGroup ?: Owner)[0]", (run.user for run in deaths))
        constraints += [same_cluster, same_user]

    def read(source: Source) -> set[EndedRun]:
        schedd, now = daemon_of(source), history.clock.now()
        asked = (f"JobStatus == {RUNNING} && {constraint}" for constraint in constraints)
        ads = (ad for each in asked for ad in history.pool.jobs(schedd, each, ENDED_RUN_ATTRIBUTES, _RUNNING_JUDGED))
        return {read_running(ad, source.schedd, now) for ad in ads}

    answers = ask_each(read, [source for source in history.sources.all() if not source.error])
    return [run for answer in answers.values() if isinstance(answer, set) for run in answer]
