"""A drain in words: its plan, its refusal and its outcome."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from poolbot.core.closure import Closure, Method
from poolbot.core.groups import grouped
from poolbot.core.names import brief, fold
from poolbot.core.operation import Result
from poolbot.core.outlook import each_once, eviction_table, harm
from poolbot.core.reply import Block, Bullets, Reply, Step, Table
from poolbot.core.words import agree, core_hours, count, span
from poolbot.ops.closing.plan import NodePlan

CommandFor = Callable[[str], Sequence[str]]  # the same request, for other nodes
METHOD_NOTES: Mapping[Method, str] = {
    "cordon": "a cordon, which only stops new jobs. It can be undone at any time.",
    "empty": "a drain that starts only if the node is still empty.",
    "marked": "a marked drain, which gives jobs as long as they need. It can be undone at any time.",
    "peaceful": "a peaceful stop: the startd exits after its last job. This cannot be undone while jobs run.",
    "evict": "a drain that evicts each job when its retirement time runs out.",
}


def labels(plans: Sequence[NodePlan]) -> str:
    return brief(plan.label for plan in plans)


def drain_data(plans: Sequence[NodePlan], results: Mapping[str, Result] | None = None) -> dict[str, Any]:
    def node(plan: NodePlan) -> dict[str, Any]:
        jobs = [
            {
                "job": job.job,
                "verdict": job.verdict,
                "why": job.why,
                "evicted_in": job.evicted_in,
                "core_hours_lost": job.core_seconds_lost / 3600,
            }
            for job in plan.jobs
        ]
        result = (results or {}).get(plan.node)
        outcome = (
            {"result": result.status, "message": result.text} if result else {"message": plan.obstacle or plan.already}
        )
        return {"node": plan.node, "method": plan.method, "jobs": jobs, **outcome}

    return {"nodes": [node(plan) for plan in plans]}


def show_plan(plans: Sequence[NodePlan], notes: Sequence[str]) -> Reply:
    acting = [plan for plan in plans if plan.acts] or list(plans)
    jobs = each_once(job for plan in acting for job in plan.jobs)
    evicted = [(plan.label, job) for plan in acting if plan.method == "evict" for job in plan.jobs]
    methods = [
        f"{labels(group)}: {note}"
        for method, note in METHOD_NOTES.items()
        if (group := [plan for plan in plans if plan.method == method and plan.acts and not plan.kills])
    ]
    if flexible := [plan for plan in plans if plan.fallback]:
        methods.append(f"{labels(flexible)}: if a job arrives first, it becomes {METHOD_NOTES['marked']}")
    for held_by, group in grouped((plan for plan in plans if plan.acts), lambda plan: plan.held_by).items():
        if held_by:
            methods.append(f"{labels(group)}: someone else has closed it by {held_by}. poolbot keeps it closed too.")
    if killed := [plan for plan in plans if plan.kills]:
        methods.append(f"{labels(killed)}: jobs are killed at once, and may get no time to write a checkpoint.")
    if taken := [plan for plan in plans if plan.takeover]:
        methods.append(f"{labels(taken)}: defrag's drain is cancelled first, which returns its jobs to running.")
    skipped, kept = grouped(plans, lambda plan: plan.already), grouped(plans, lambda plan: plan.stays_with)
    methods += [f"{labels(group)}: {reason}." for reason, group in skipped.items() if reason]
    methods += [f"{labels(group)}: stays closed in the name of {owner}." for owner, group in kept.items() if owner]
    how = Bullets([*methods, *notes])
    if evicted:
        lost = core_hours(sum(job.core_seconds_lost for job in jobs))
        answer = (
            f"Draining {labels(acting)} will evict {count(len(jobs), 'job')}: {harm(jobs)}. Core-hours lost: {lost}."
        )
        late = [Step("Some jobs have retirement time left. To kill them at once, add --now.")]
        waits = any(job.evicted_in for job in jobs)
        return Reply(answer, [eviction_table(evicted), how], late if waits else [], drain_data(plans), "warning")
    running = f"{count(len(jobs), 'running job')} can finish" if jobs else "nothing is running there"
    answer = f"Draining {labels(acting)} will kill no job: {running}, and no new job starts."
    return Reply(answer, [_safe_table(acting), how], (), drain_data(plans))


def after_a_restart(plans: Sequence[NodePlan], *, served: bool) -> list[str]:
    def what_happens(plan: NodePlan) -> str:
        if plan.lasts:
            return "its cordon lasts through a restart or a reboot"
        because = plan.why_not_lasting or "only a cordon lasts through that"
        if not served:
            return f"a restart reopens it, because {because}. No poolbot service is running to close it again"
        return (
            f"a restart reopens it, because {because}. poolbot then closes it again by any safe method, "
            "which may be a peaceful stop, and jobs can start until it has"
        )

    groups = grouped((plan for plan in plans if plan.acts), what_happens)
    return [f"{labels(group)}: {text}." for text, group in groups.items()]


def _safe_table(plans: Sequence[NodePlan]) -> Table:
    if len(plans) == 1:
        rows = [(job.job, job.user, span(job.age), f"{job.verdict} {job.why}".strip()) for job in plans[0].jobs]
        return Table(("Job", "User", "Running for", "Verdict"), rows)

    def row(plan: NodePlan) -> tuple[str, ...]:
        oldest = span(max(job.age for job in plan.jobs)) if plan.jobs else ""
        return plan.label, plan.method or "", str(len(plan.jobs)), oldest

    return Table(("Node", "Method", "Jobs", "Oldest job"), list(map(row, plans)))


def show_refusal(plans: Sequence[NodePlan], method: Method | None, again: CommandFor, evicting: CommandFor) -> Reply:
    blocked = [plan for plan in plans if plan.failure]
    first = blocked[0]
    answer = f"Cannot promise to spare every job on {labels(blocked)}, so nothing was changed."
    if all(
        plan.held_by_run or plan.stopped_by_others or (plan.drained_by_others and not plan.jobs) for plan in blocked
    ):
        answer = f"Cannot promise to keep {labels(blocked)} closed, so nothing was changed."
    elif method == "evict":
        answer = f"Cannot tell what an eviction would do on {labels(blocked)}, so nothing was changed."
    reasons = [" ".join((f"{plan.label}: {plan.obstacle}", *plan.details)) for plan in blocked]
    at_risk = [(plan.label, job) for plan in blocked for job in plan.jobs if job.evicted_in is not None]
    blocks: list[Block] = [Bullets(reasons), eviction_table(at_risk, "If it were closed regardless")]
    steps = []
    if rest := [plan for plan in plans if plan.acts]:
        command = again(fold(plan.label for plan in rest))
        steps.append(Step("The other nodes can be drained:", command, "Drain the others"))
    if first.failure != "refused":
        steps.append(Step("Try again once that daemon answers, and accepts poolbot's token."))
    elif first.drained_by_others:
        steps.append(Step("Cancel the other drain:", ("undrain", first.label)))
    elif first.held_by_run:
        steps.append(Step("Cancelling the run leaves its closed nodes closed:", ("ops", "cancel", first.held_by_run)))
    elif first.stopped_by_others:
        steps.append(Step("Drain it once its startd is running again:", again(first.label), "Try again"))
    else:
        names = fold(plan.label for plan in blocked)
        way_out = "Leave out --method, or wait" if method else "Install the cordon drop-in (cordon.conf), or wait"
        steps.append(Step(f"{way_out} for those jobs to end. To evict them instead:", evicting(names)))
    return Reply(answer, blocks, steps, drain_data(plans), "bad", first.failure)


def show_outcome(plans: Sequence[NodePlan], results: Mapping[str, Result], closures: Mapping[str, Closure]) -> Reply:
    """`closures` are those still in force, so the message can follow the nodes until they reopen."""
    missed = [plan for plan in plans if plan.node in results and not results[plan.node].succeeded]
    unclosed = {plan.node for plan in missed}
    closed = [plan for plan in plans if plan.node in closures and plan.node not in unclosed]
    left = sum(closures[plan.node].jobs_left for plan in closed)
    evicting = any(closures[plan.node].method == "evict" for plan in closed)
    astray = [plan for plan in closed if closures[plan.node].state in ("open", "missing")]
    sentences = []
    if missed:
        unknown = any(results[plan.node].status == "outcome-unknown" for plan in missed)
        sentences.append(f"{labels(missed)} {'may not be' if unknown else 'could not be'} closed.")
    if astray:
        sentences.append(f"{labels(astray)} should be closed, but {agree(len(astray), 'is', 'are')} open or silent.")
    if holding := [plan for plan in closed if closures[plan.node].state in ("draining", "drained")]:
        fate = "still to be evicted" if evicting else "still running, and will be left to finish"
        jobs = f": {count(left, 'job')} {agree(left, 'is', 'are')} {fate}" if left else " and empty"
        sentences.append(f"{labels(holding)} {agree(len(holding), 'is', 'are')} closed{jobs}.")
    changed = any(result.status == "done" for result in results.values())
    nothing = f"{labels(plans)} {agree(len(plans), 'was', 'were')} {'drained, and later undrained' if changed else 'left alone'}."
    rows = [
        (
            plan.label,
            _progress(closures.get(plan.node)),
            results[plan.node].text if plan.node in results else plan.already,
        )
        for plan in sorted(plans, key=lambda plan: plan.node not in unclosed)
    ]
    steps = (
        [Step("When the work is done:", ("undrain", fold(plan.label for plan in closed)), "Undrain")] if closed else []
    )
    table = Table(("Node", "Now", "Result"), rows)
    return Reply(
        " ".join(sentences) or nothing, [table], steps, drain_data(plans, results), "warning" if astray else "good"
    )


def _progress(closure: Closure | None) -> str:
    if closure is None:
        return "not held by poolbot"
    return f"draining, {count(closure.jobs_left, 'job')} left" if closure.state == "draining" else closure.state
