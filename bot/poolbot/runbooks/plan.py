"""Planning a run: its values are checked, and each of its changes is previewed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from poolbot.access.people import PREVIEW, Caller, Role
from poolbot.ads.names import brief, expand, fold, is_glob, natural, short
from poolbot.ads.node import Node
from poolbot.drain.boot import how_it_boots
from poolbot.drain.budget import require_budget
from poolbot.drain.change import Drain
from poolbot.grouping import grouped
from poolbot.nodes.choosing import resolve
from poolbot.nodes.collector import CollectorView
from poolbot.nodes.reader import Startds
from poolbot.parallel import ask_each
from poolbot.reply import Reply
from poolbot.reply.errors import BadUsage, PoolError, Refused
from poolbot.reply.words import clip, did_you_mean, listing, span
from poolbot.runbooks.by_cause import for_recent_causes
from poolbot.runbooks.change import RunbookPlan, StartRun
from poolbot.runbooks.conditions import unmet
from poolbot.runbooks.model import Runbook, fill, words_of
from poolbot.runbooks.order import AFTER_EMPTY, expected_seconds, seconds_to_empty
from poolbot.runbooks.runbooks import Runbooks
from poolbot.runbooks.settings import HookSettings


def values_for(runbook: Runbook, given: Mapping[str, str]) -> dict[str, str]:
    usage = " ".join(f"{name}={parameter.default or name.upper()}" for name, parameter in runbook.parameters.items())
    step = f"Its parameters are: {usage}" if usage else "It takes none."
    if unknown := [name for name in given if name not in runbook.parameters]:
        raise BadUsage(
            f"This runbook has no parameter {clip(unknown[0], 40)}.{did_you_mean(unknown[0], runbook.parameters)}", step
        )
    if missing := [
        name for name, parameter in runbook.parameters.items() if parameter.default is None and name not in given
    ]:
        raise BadUsage(f"This runbook needs {listing(missing)}.", step)
    return {name: each.checked(name, given.get(name, each.default or "")) for name, each in runbook.parameters.items()}


def propose_run(
    runbooks: Runbooks, caller: Caller, name: str, runbook: Runbook, values: dict[str, str], command: Sequence[str]
) -> Reply:
    listed, machines = runbooks.nodes.collector.view(), []
    runbook, notes = for_recent_causes(runbooks, replace(caller, within=PREVIEW), runbook, values)
    _require_hooks(runbooks.hooks.settings, runbook)
    values = values | _globs_resolved(listed, runbook, values)
    if runbook.each:
        names = resolve(listed, fill(runbook.each.nodes, values))
        # A reboot takes every startd of a host.
        machines = sorted({listed.machine(each) for each in names}, key=natural)
        require_budget(
            runbooks.drain_limits,
            listed,
            resolve(listed, ",".join(machines[: int(fill(runbook.each.at_once, values))])),
        )
    everyone = values | {"node": fold(map(listed.label, machines))}
    previews, roles = {}, [Role.OPERATOR]
    for index, step in enumerate(runbook.steps):
        if step.require and index == 0 and (why := unmet(runbooks.nodes, step.require, fill(step.nodes, everyone))):
            leave_out = "Undrain those nodes, or leave them out, as in wn[1-9]!wn4."
            raise Refused(f"{name} cannot start. {why}", *([leave_out] if step.require == "open" else []))
        if step.reboots:
            notes += _how_nodes_boot(
                runbooks.nodes.startds, [node for node in listed.nodes.values() if node.machine in machines]
            )
            if not any(
                later.run and words_of(later.run, values)[0].lower() == "undrain" for later in runbook.steps[index:]
            ):
                notes.append("No step undrains a node after its reboot, so one that comes back closed stays closed.")
        if step.hook and step.hook not in runbooks.hooks.settings:
            notes.append(f"The site has no {step.hook} hook, so that step is skipped.")
        if step.on_failure:
            roles.append(runbooks.commands.role_needed(words_of(step.on_failure, everyone)))
        if step.run and (role := runbooks.commands.role_needed(words_of(step.run, everyone))) > Role.VIEWER:
            roles.append(role)
            preview = runbooks.commands.run(replace(caller, within=PREVIEW), words_of(step.run, everyone))
            if preview.failure and not (step.optional and preview.failure == "not-found"):
                return _refusal(name, index, preview, runbook)
            if preview.plan:
                previews[index] = replace(preview, data={}, steps=())
    if runbook.each and runbook.each.order == "emptiest":
        changes = (runbooks.operations.load_change(*each.plan) for each in previews.values() if each.plan)
        to_empty = seconds_to_empty(
            (each.plan for each in changes if isinstance(each, Drain)), runbooks.history.run_times()
        )
        machines.sort(key=lambda machine: to_empty.get(machine, 0))
        seconds = expected_seconds(machines, to_empty, int(fill(runbook.each.at_once, values)))
        clock = runbooks.nodes.clock
        notes.append(
            f"The emptiest go first. It should end at about {clock.show(clock.now() + seconds)}, in {span(seconds)}, going "
            f"by these users' earlier runs and their jobs' ages, with {span(AFTER_EMPTY)} more for each host."
        )
    plan = RunbookPlan(name, runbook, values, machines, previews, notes, max(roles))
    return runbooks.operations.propose(caller, StartRun(runbooks, plan), command)


def _globs_resolved(listed: CollectorView, runbook: Runbook, values: Mapping[str, str]) -> dict[str, str]:
    """Or a later step would take in nodes that joined after the plan was confirmed."""
    lists = [name for name, parameter in runbook.parameters.items() if parameter.type == "nodes"]
    globs = [name for name in lists if any(map(is_glob, expand(values[name])))]
    return {name: fold(map(listed.label, resolve(listed, values[name]))) for name in globs}


def _require_hooks(hooks: Mapping[str, HookSettings], runbook: Runbook) -> None:
    for step in runbook.steps:
        hook = hooks.get(step.hook or "")
        if step.hook and not hook and not step.optional:
            raise Refused(
                f"This runbook needs the site's {step.hook} hook.",
                f"Add [hooks.{step.hook}] with its command to the settings.",
            )
        if hook and not runbook.each and any("{node}" in word for word in hook.command):
            raise Refused(
                f"The {step.hook} hook takes a node, and this runbook has none to give it.",
                "Add an [each] table to the runbook.",
            )


def _refusal(name: str, index: int, preview: Reply, runbook: Runbook) -> Reply:
    """Without the step's own buttons, which would run that step outside the runbook."""
    steps = [
        replace(step, button="")
        for step in preview.steps
        if "--evict" not in step.command or "evict" not in runbook.parameters
    ]
    if len(steps) < len(preview.steps):
        steps.append(
            replace(preview.steps[-1], text="Make that change first, or add evict=yes.", command=(), button="")
        )
    return replace(preview, answer=f"{name} cannot start, because of step {index + 1}. {preview.answer}", steps=steps)


def _how_nodes_boot(startds: Startds, nodes: Sequence[Node]) -> list[str]:
    switch = startds.switch
    words = {
        "open": "takes jobs as soon as it is back, and is closed again only if its health check fails",
        "cordoned": f"boots with {switch} off, and is opened after its health check",
        "as its files say": (
            f"takes jobs as soon as it is back, unless its files have {switch} off; then it opens after its health check"
        ),
    }
    boots = ask_each(lambda startd: how_it_boots(startds, startd), (node.startd for node in nodes))
    ways = {short(each.name): str(way) if isinstance(way, PoolError) else words[way] for each, way in boots.items()}
    return [f"{brief(names)}: {way.rstrip('.')}." for way, names in grouped(ways, ways.__getitem__).items()]
