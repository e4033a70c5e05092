"""A drain in words: its plan and its outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from poolbot.ads.names import brief, fold
from poolbot.drain.model import DrainPlan, NodePlan
from poolbot.drain.obstacles import Obstacle, describe
from poolbot.eviction.prediction import Prediction, each_once, eviction_table, harm
from poolbot.grouping import grouped
from poolbot.nodes.closed import ClosedNode, Method
from poolbot.operations.model import Operation, Result
from poolbot.reply import Bullets, Reply, Step, Table, Text
from poolbot.reply.words import agree, core_hours, count, date_and_time, listing, sentence, span
from poolbot.units import HOUR

METHOD_NOTES: Mapping[Method, str] = {
    "cordon": "a cordon, which only stops new jobs. It can be undone at any time.",
    "empty": "a drain that starts only if the node is still empty.",
    "marked": "a marked drain, which gives jobs as long as they need. It can be undone at any time.",
    "peaceful": "a peaceful stop: the startd exits after its last job. This cannot be undone while jobs run.",
    "evict": "a drain that evicts each job when its retirement time runs out.",
}
_CLOSED_BY = {"empty": "a drain", "marked": "a marked drain", "cordon": "a cordon", "peaceful": "a peaceful stop"}


def labels(plans: Sequence[NodePlan]) -> str:
    return brief(plan.label for plan in plans)


def node_data(plan: NodePlan, result: Result | None = None) -> dict[str, Any]:
    jobs = [
        {
            "job": job.job,
            "verdict": job.verdict,
            "why": job.why,
            "evicted_in": job.evicted_in,
            "core_hours_lost": job.core_seconds_lost / HOUR,
        }
        for job in plan.jobs
    ]
    outcome = {"result": result.status, "message": result.text} if result else {"message": _already(plan)}
    return {"node": plan.node, "method": plan.method, "jobs": jobs, **outcome}


def show_nothing_to_do(drain: DrainPlan) -> Reply:
    reasons = "; ".join(dict.fromkeys(map(_already, drain.nodes)))
    reasons += ", so poolbot keeps no deadline for it" if drain.request.deadline else ""
    step = Step("See more:", ("nodes", fold(plan.label for plan in drain.nodes)))
    data = {"nodes": list(map(node_data, drain.nodes)), "operation": None}
    return Reply(f"There is nothing to do for {labels(drain.nodes)}: {reasons}.", (), [step], data)


def show_plan(drain: DrainPlan, planned_at: float, switch: str, zone: tzinfo, *, served: bool) -> Reply:
    acting = drain.acting or list(drain.nodes)
    jobs = each_once(job for plan in acting for job in plan.jobs)
    notes = [*_method_notes(drain, switch), *_by_group(drain.acting, lambda plan: _at_a_restart(plan, served=served))]
    if drain.request.unjudged:
        notes.append(
            f"{drain.request.unjudged}: missing, so --where could not judge them. To close them, name them in a drain."
        )
    if ending := [plan for plan in drain.nodes if plan.backfilling and not plan.backfill]:
        notes.append(f"{labels(ending)}: the backfill ends.")
    notes.append(f"Reason: {drain.request.reason}")
    if due := drain.request.deadline:
        notes.append(
            f"Deadline: {date_and_time(due, zone)}, in {span(due - planned_at)}. Whoever closed a node is reminded "
            "before it, and at it gets a plan to evict what is left. Nothing is evicted unless that is confirmed."
        )
        notes += _deadline_notes(drain, due - planned_at)
    data: dict[str, Any] = {"nodes": list(map(node_data, drain.nodes))}
    if due:
        data["core_hours_idle"] = sum(plan.idle_core_seconds for plan in drain.nodes) / HOUR
    if evicted := [(plan.label, job) for plan in acting if plan.method == "evict" for job in plan.jobs]:
        lost = core_hours(sum(job.core_seconds_lost for job in jobs))
        answer = f"Draining {labels(acting)} will evict {count(len(jobs), 'job')}: {harm(jobs)}."
        sooner = Step("Some jobs have retirement time left. To kill them at once, add --now.")
        steps = [sooner] if any(job.evicted_in for job in jobs) else []
        return Reply(
            f"{answer} Core-hours lost: {lost}.", [eviction_table(evicted), Bullets(notes)], steps, data, "warning"
        )
    running = f"{count(len(jobs), 'running job')} can finish" if jobs else "nothing is running there"
    if all(plan.down for plan in acting):
        return Reply(_down(labels(acting), len(acting)), [Bullets(notes)], (), data)
    starts = "only jobs that will end before the deadline start" if drain.request.backfill else "no new job starts"
    answer = f"Draining {labels(acting)} will kill no job: {running}, and {starts}."
    if late := sum(job.verdict == "may outlast" for job in jobs):
        answer += f" {count(late, 'job')} may outlast the deadline."
    if down := [plan for plan in acting if plan.down]:
        answer += f" {_down(labels(down), len(down))}"
    return Reply(answer, [_safe_table(acting), Bullets(notes)], (), data)


def _deadline_notes(drain: DrainPlan, time_left: float) -> list[str]:
    idle = core_hours(sum(plan.idle_core_seconds for plan in drain.nodes))
    basis = "going by these users' earlier runs and their jobs' ages"
    if not drain.request.backfill:
        return [
            f"Idle core-hours to expect until then: {idle}, {basis}. On cordoned nodes, --backfill lets short jobs use them."
        ]
    margin = max(plan.margin for plan in drain.nodes)
    fits = (
        f"A job starts if its allowed_job_duration or allowed_execute_duration ends {span(margin)} before the deadline."
        if margin < time_left
        else f"No job fits: each must end {span(margin)} before the deadline (CloseByMargin)."
    )
    notes = [f"Idle core-hours to expect until then: {idle}, {basis}, less what short jobs use.", fits]
    if barred := [plan for plan in drain.nodes if not plan.backfill]:
        notes.append(f"{labels(barred)}: stays closed to all jobs. To backfill such a node, name it alone.")
    return notes


def _down(names: str, number: int) -> str:
    return f"{names} {agree(number, 'is down, and is closed when it returns', 'are down, and are closed when they return')}."


def closed_how(closed: ClosedNode) -> str:
    left = closed.jobs_left
    jobs = f"{count(left, 'job')} {agree(left, 'was', 'were')} running" if left else "it was empty"
    return f"Closed by {_CLOSED_BY[closed.method]}; {jobs}."


def evicting(jobs: Sequence[Prediction]) -> str:
    return f"Evicting {count(len(each_once(jobs)), 'job')}: {harm(jobs)}."


def show_outcome(
    drain: DrainPlan, operation: Operation, results: Mapping[str, Result], all_closed: Sequence[ClosedNode]
) -> Reply:
    """It follows the nodes until they reopen, also after a later eviction has taken one over."""
    ours = {each.node: each for each in all_closed if each.operation == operation.id}
    closed = ours | {
        each.node: each for each in all_closed if each.node in results and each.since <= operation.confirmed
    }
    plans = [replace(plan, method=ours[plan.node].method) if plan.node in ours else plan for plan in drain.nodes]
    unclosed = {node for node, result in results.items() if not result.succeeded}
    kept = [closed[plan.node] for plan in plans if plan.node in closed and plan.node not in unclosed]
    rows = [
        (plan.label, _progress(closed.get(plan.node)), _result(plan, results.get(plan.node), closed.get(plan.node)))
        for plan in sorted(plans, key=lambda plan: plan.node not in unclosed)
    ]
    undrain = Step("When the work is done:", ("undrain", fold(each.label for each in kept)), "Undrain")
    return Reply(
        _outcome(plans, results, kept),
        [Table(("Node", "Now", "Result"), rows), Text(f"Reason: {drain.request.reason}")],
        [undrain] if kept else [],
        {"nodes": [node_data(plan, results.get(plan.node)) for plan in plans]},
        "warning" if _astray(kept) else "good",
    )


def _result(plan: NodePlan, result: Result | None, closed: ClosedNode | None) -> str:
    """A job that had time left may have ended by itself, or been spared by an undrain."""
    if not result:
        return _already(plan)
    over = not closed or not closed.jobs_left or closed.method != "evict"
    if plan.method == "evict" and result.succeeded and over and any(job.evicted_in for job in plan.jobs):
        return f"An eviction of {count(len(plan.jobs), 'job')} was begun. evictions --jobs lists any that it came to."
    return result.text


def _outcome(plans: Sequence[NodePlan], results: Mapping[str, Result], kept: Sequence[ClosedNode]) -> str:
    sentences = []
    if missed := [plan for plan in plans if plan.node in results and not results[plan.node].succeeded]:
        unknown = any(results[plan.node].status == "outcome-unknown" for plan in missed)
        sentences.append(f"{labels(missed)} {'may not be' if unknown else 'could not be'} closed.")
    if astray := _astray(kept):
        for state, words in (("open", "open"), ("missing", "silent")):
            if names := [each.label for each in astray if each.state == state]:
                sentences.append(f"{brief(names)} should be closed, and {agree(len(names), 'is', 'are')} {words}.")
    if awaited := [each.label for each in kept if each.awaited and each.state == "missing"]:
        sentences.append(_down(brief(awaited), len(awaited)))
    if holding := [each.label for each in kept if each.state in ("draining", "drained")]:
        sentences.append(f"{brief(holding)} {agree(len(holding), 'is', 'are')} closed{_jobs_left(kept)}.")
    if sentences:
        return " ".join(sentences)
    changed = any(result.status == "done" for result in results.values())
    happened = "drained, and later undrained" if changed else "left alone"
    return f"{labels(plans)} {agree(len(plans), 'was', 'were')} {happened}."


def _astray(kept: Sequence[ClosedNode]) -> list[ClosedNode]:
    return [each for each in kept if each.state == "open" or (each.state == "missing" and not each.awaited)]


def _jobs_left(kept: Sequence[ClosedNode]) -> str:
    left = sum(each.jobs_left for each in kept)
    if any(each.close_by > each.checked and each.state == "draining" for each in kept):
        return f", except to jobs that will end before the deadline. {count(left, 'job')} {agree(left, 'is', 'are')} running"
    evicted = any(each.method == "evict" for each in kept)
    fate = "still to be evicted" if evicted else "still running, and will be left to finish"
    return f": {count(left, 'job')} {agree(left, 'is', 'are')} {fate}" if left else " and empty"


def _progress(closed: ClosedNode | None) -> str:
    if closed is None:
        return "not held by poolbot"
    return f"draining, {count(closed.jobs_left, 'job')} left" if closed.state == "draining" else closed.state


def _already(plan: NodePlan) -> str:
    return f"already {plan.already} by {plan.already_by}" if plan.already else ""


def _by_group(plans: Sequence[NodePlan], note: Callable[[NodePlan], str]) -> list[str]:
    """One line for all the nodes that have the same note."""
    return [f"{labels(group)}: {sentence(text)}" for text, group in grouped(plans, note).items() if text]


def _method_notes(drain: DrainPlan, switch: str) -> list[str]:
    notes = []
    for method, note in METHOD_NOTES.items():
        if group := [plan for plan in drain.acting if plan.method == method and not plan.kills]:
            notes.append(f"{labels(group)}: {note}")
    if flexible := [plan for plan in drain.nodes if plan.fallback]:
        notes.append(f"{labels(flexible)}: if a job arrives first, it becomes {METHOD_NOTES['marked']}")
    notes += _by_group(drain.acting, lambda plan: _closed_by_others(plan, switch))
    if killed := [plan for plan in drain.nodes if plan.kills]:
        notes.append(f"{labels(killed)}: jobs are killed at once, and may get no time to write a checkpoint.")
    if taken := [plan for plan in drain.nodes if plan.takeover]:
        notes.append(f"{labels(taken)}: defrag's drain is cancelled first, which returns its jobs to running.")
    notes += _by_group(drain.nodes, _already)
    return notes + _by_group(
        drain.nodes, lambda plan: plan.stays_with and f"stays closed in the name of {plan.stays_with}"
    )


def _closed_by_others(plan: NodePlan, switch: str) -> str:
    if not plan.others:
        return ""
    means = {
        "drain": f"a drain ({plan.others_reason})",
        "stop": "a stop or restart of its startd",
        "switch": f"{switch} = False",
    }
    return f"someone else has closed it by {means[plan.others]}. poolbot keeps it closed too"


def _at_a_restart(plan: NodePlan, *, served: bool) -> str:
    if plan.down:
        closer = "the service closes it" if served else "nothing closes it until a poolbot service runs. That closes it"
        return f"once it is seen again, {closer} by any safe method, which may be a peaceful stop. Jobs can start until then"
    if plan.lasts:
        return "its cordon lasts through a restart or a reboot"
    because = describe(Obstacle(plan.not_lasting)) if plan.not_lasting else "only a cordon lasts through that"
    if not served:
        return f"a restart reopens it, because {because}. No poolbot service is running to close it again"
    return (
        f"a restart reopens it, because {because}. poolbot then closes it again by any safe method, "
        "which may be a peaceful stop, and jobs can start until it has"
    )


def _safe_table(plans: Sequence[NodePlan]) -> Table:
    if len(plans) == 1:
        rows = [(job.job, job.user, span(job.age), f"{job.verdict} {job.why}".strip()) for job in plans[0].jobs]
        return Table(("Job", "User", "Running for", "Verdict"), rows)

    def row(plan: NodePlan) -> tuple[str, ...]:
        oldest = span(max(job.age for job in plan.jobs)) if plan.jobs else ""
        late = [job.job for job in plan.jobs if job.verdict == "may outlast"]
        return plan.label, "down" if plan.down else plan.method or "", str(len(plan.jobs)), oldest, listing(late, 4)

    columns, by_node = ("Node", "Method", "Jobs", "Oldest job", "May outlast the deadline"), list(map(row, plans))
    shown = len(columns) if any(each[-1] for each in by_node) else -1
    return Table(columns[:shown], [each[:shown] for each in by_node])
