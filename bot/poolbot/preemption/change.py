"""Pausing and resuming preemption, in every negotiator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from poolbot.access.people import Caller
from poolbot.classads.expr import holds
from poolbot.condor_config.knobs import Knobs
from poolbot.dropins import config_lines
from poolbot.eviction.prediction import HeavyLoss, heavy_loss
from poolbot.jobs.situation import CONSIDER, POLICY
from poolbot.operations.change import Change, Command, Report, reporting_failure
from poolbot.operations.model import Operation, Result
from poolbot.overrides.store import Store
from poolbot.overrides.wanted import Override
from poolbot.preemption import view
from poolbot.preemption.exposure import read_exposure
from poolbot.preemption.negotiator import Negotiator, find_negotiator, negotiators
from poolbot.preemption.plan import PREEMPTION_PLAN, NegotiatorPlan, Plan
from poolbot.reply import Code, Reply, Step
from poolbot.reply.errors import Refused
from poolbot.reply.words import span


def propose_pause(store: Store, caller: Caller, seconds: float | None, command: Sequence[str]) -> Reply:
    plans, now = [], store.clock.now()
    for negotiator in negotiators(store):
        live = negotiator.read()
        present = negotiator.still_ours(live)
        unchanged = present.pause and not present.pause.until and not seconds and negotiator.persisted_as_wanted(live)
        if unchanged or not (present.pause or live.flag(CONSIDER)):
            continue
        if not live.settable(CONSIDER):
            return _needs_config(negotiator)
        store.pool.identity(negotiator.daemon, "ADMINISTRATOR")
        underneath = present.underneath.get(CONSIDER, live[CONSIDER])
        pause = Override(
            CONSIDER, negotiator.off, underneath, caller, now, now + seconds if seconds else None, pause=True
        )
        obstacle = negotiator.persistent.obstacle(live, negotiator.process(live))
        plans.append(NegotiatorPlan(present, present.keeping([pause]), negotiator.off, live[POLICY], obstacle))
    if not plans:
        return _nothing_to_do("The negotiator preempts no job already")
    return store.operations.propose(caller, PreemptionChange(store, Plan(tuple(plans), True, seconds)), command)


def propose_resume(store: Store, caller: Caller, command: Sequence[str], *, evict: bool) -> Reply:
    plans, resumed = [], []
    for negotiator in negotiators(store):
        live = negotiator.read()
        present = negotiator.still_ours(live)
        if negotiator.wanted.overrides:
            afterwards = present.underneath.get(CONSIDER, live[CONSIDER])
            plans.append(NegotiatorPlan(present, present.keeping([]), afterwards, live[POLICY], None))
            resumed += [live] if present.pause and holds(afterwards) else []
    if not plans:
        return _nothing_to_do("poolbot has not paused preemption")
    exposure = read_exposure(store.collector, resumed, with_fates=True) if resumed else None
    plan = Plan(tuple(plans), False, exposure=exposure)
    if plan.evicts and not evict:
        return view.show_refusal(plan, command)
    return store.operations.propose(caller, PreemptionChange(store, plan), command)


def _nothing_to_do(why: str) -> Reply:
    step = Step("See what can preempt:", ("preemption",))
    return Reply(f"{why}, so there is nothing to change.", steps=[step], data={"operation": None})


def _needs_config(negotiator: Negotiator) -> Reply:
    lines = config_lines(
        "central-manager", starting=("NEGOTIATOR.ALLOW", "NEGOTIATOR.ENABLE_RUNTIME", "NEGOTIATOR.SET")
    )
    by_hand = Step(f"To stop it now, put {CONSIDER} = False in that host's config, and run condor_reconfig there.")
    return Reply(
        f"Preemption cannot be paused from here, because {CONSIDER} is not settable in {negotiator.daemon}.",
        [Code(lines, "The lines of central-manager.conf that allow it, after one restart of the negotiator")],
        [by_hand],
        {"config": lines},
        "bad",
        "refused",
    )


@dataclass(frozen=True)
class PreemptionChange(Change):
    kind = "preemption"
    store: Store
    plan: Plan

    def stored(self) -> str:
        return PREEMPTION_PLAN.dump(self.plan)

    @property
    def summary(self) -> str:
        lasting = f" for {span(self.plan.seconds)}" if self.plan.seconds else ""
        return f"preemption pause{lasting}" if self.plan.pauses else "preemption resume"

    @property
    def targets(self) -> list[str]:
        return [each.wanted.daemon for each in self.plan.negotiators]

    @property
    def evicts(self) -> bool:
        return self.plan.evicts

    @property
    def heavy_loss(self) -> HeavyLoss | None:
        return heavy_loss(self.plan.exposure.worst, self.store.one_operators_limit) if self.plan.exposure else None

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            return view.show_outcome(self.plan, list(results.values()))
        return view.show_plan(self.plan, served=self.store.database.served)

    def apply(self, operation: Operation, pending: Sequence[str], report: Report) -> None:
        for plan in (each for each in self.plan.negotiators if each.wanted.daemon in pending):
            name = plan.wanted.daemon
            with reporting_failure(self.store.database, name, lambda _: None, report):
                report(Result(name, "done", self._apply_to(find_negotiator(self.store, name), plan, operation)))

    def _apply_to(self, negotiator: Negotiator, plan: NegotiatorPlan, operation: Operation) -> str:
        negotiator.settle()
        live = negotiator.read()
        present = negotiator.still_ours(live)
        began_before_a_crash = any(each.operation == operation.id for each in present.overrides)
        if not began_before_a_crash:
            self._require_as_shown(plan, live, present.overrides)
            wanted = plan.wanted.confirmed(
                plan.wanted.overrides, operation.id, self.store.clock.now() - operation.created
            )
            shown = {CONSIDER: plan.afterwards} if present.overrides or wanted.overrides else {}
            negotiator.adopt(live, present, wanted, shown)
        obstacle = negotiator.persist(live)
        return view.success(negotiator.wanted.pause, obstacle, self.store.clock, served=self.store.database.served)

    def _require_as_shown(self, plan: NegotiatorPlan, live: Knobs, present: Sequence[Override]) -> None:
        if self.plan.pauses or not present:
            return
        if present != plan.present.overrides or live[POLICY] != plan.rule:
            raise Refused(f"The pause or {POLICY} changed after this plan was made, so nothing was sent.")
        shown = self.plan.exposure
        fresh = read_exposure(self.store.collector, [live], with_fates=False) if shown else None
        if shown and fresh and (set(fresh.ranking) - set(shown.ranking) or (fresh.unseen and not shown.can_preempt)):
            raise Refused("It would now expose jobs that the plan did not show, so nothing was sent.")

    def condor_commands(self) -> list[Command]:
        commands: list[Command] = []
        for plan in self.plan.negotiators:
            address = find_negotiator(self.store, plan.wanted.daemon).daemon.address
            settings = (
                [["-rset", f"{CONSIDER} = False"]]
                if self.plan.pauses
                else [["-unset", CONSIDER], ["-runset", CONSIDER]]
            )
            commands += [["condor_config_val", "-address", address, *setting] for setting in settings]
            commands.append(["condor_reconfig", "-addr", address])
        return commands
