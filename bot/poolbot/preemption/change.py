"""Pausing and resuming preemption, in every negotiator."""

import math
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
from poolbot.operations.view import no_longer_in_force
from poolbot.overrides.store import Store
from poolbot.overrides.view import describe_override
from poolbot.overrides.wanted import Override
from poolbot.preemption import view
from poolbot.preemption.exposure import Exposure, read_exposure
from poolbot.preemption.negotiator import Negotiator, find_negotiator, negotiators
from poolbot.preemption.plan import PREEMPTION_PLAN, NegotiatorPlan, Plan
from poolbot.reply import Code, Reply, Step
from poolbot.reply.errors import PoolbotError, PoolError, Refused
from poolbot.reply.words import span
from poolbot.units import HOUR


def propose_pause(store: Store, caller: Caller, seconds: float | None, command: Sequence[str]) -> Reply:
    """One negotiator that cannot be paused does not keep the others from it."""
    plans: list[NegotiatorPlan] = []
    troubles: dict[str, PoolbotError] = {}
    for negotiator in negotiators(store):
        try:
            plans += filter(None, [_plan_pause(negotiator, caller, seconds)])
        except (PoolError, _NeedsConfig) as error:
            troubles[negotiator.name] = error
    if not plans:
        if troubles:
            raise next(iter(troubles.values()))
        return _nothing_to_do("The negotiator preempts no job already")
    plan = Plan(tuple(plans), True, seconds, left_out=tuple(f"{name}: {error}" for name, error in troubles.items()))
    return store.operations.propose(caller, PreemptionChange(store, plan), command)


def _plan_pause(negotiator: Negotiator, caller: Caller, seconds: float | None) -> NegotiatorPlan | None:
    live, now = negotiator.read(), negotiator.store.clock.now()
    present, until = negotiator.still_ours(live), now + seconds if seconds else None
    if earlier := present.pause:
        if until and until < (earlier.until or math.inf):  # or it would be a way round the guard on resuming
            paused = describe_override(earlier, negotiator.store.clock)
            raise Refused(
                f"Preemption is {paused}, and this would end that sooner.", Step("To end it:", ("preemption", "resume"))
            )
        if until == earlier.until and negotiator.persisted_as_wanted(live):
            return None
    elif not live.flag(CONSIDER):
        return None
    if not live.settable(CONSIDER):
        raise _NeedsConfig(
            f"Preemption cannot be paused from here, because {CONSIDER} is not settable in {negotiator.daemon}."
        )
    negotiator.store.pool.identity(negotiator.daemon, "ADMINISTRATOR")
    underneath, beside = present.underneath.get(CONSIDER, live[CONSIDER]), earlier.beside if earlier else live[POLICY]
    pause = Override(CONSIDER, negotiator.off, underneath, caller, now, until, pause=True, beside=beside)
    obstacle = negotiator.persistent.obstacle(live, negotiator.process(live))
    return NegotiatorPlan(present, present.keeping([pause]), negotiator.off, live[POLICY], obstacle)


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
        if unlisted := store.wanted.all():
            raise PoolError(f"Negotiator {unlisted[0].daemon} is paused, but not listed.", "Try again once it runs.")
        return _nothing_to_do("poolbot has not paused preemption")
    exposure = read_exposure(store.collector, resumed, with_fates=True) if resumed else None
    plan = Plan(tuple(plans), False, exposure=exposure)
    if plan.evicts and not evict:
        return view.show_refusal(plan, command)
    return store.operations.propose(caller, PreemptionChange(store, plan), command)


def _nothing_to_do(why: str) -> Reply:
    step = Step("See what can preempt:", ("preemption",))
    return Reply(f"{why}, so there is nothing to change.", steps=[step], data={"operation": None})


class _NeedsConfig(Refused):
    def reply(self) -> Reply:
        lines = config_lines(
            "central-manager", starting=("NEGOTIATOR.ALLOW", "NEGOTIATOR.ENABLE_RUN", "NEGOTIATOR.SET")
        )
        by_hand = Step(f"To stop it now, put {CONSIDER} = False in that host's config, and run condor_reconfig there.")
        code = Code(lines, "The lines of central-manager.conf that allow it, after one restart of the negotiator")
        return Reply(str(self), [code], [by_hand], {"config": lines}, "bad", self.kind)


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
        return self._loss_in(self.plan.exposure)

    def _loss_in(self, exposure: Exposure | None) -> HeavyLoss | None:
        limit = self.store.one_operators_limit
        if not exposure:
            return None
        in_all = HeavyLoss(0, exposure.core_seconds, limit) if exposure.core_seconds > limit * HOUR else None
        return heavy_loss(exposure.worst, limit) or in_all

    def lasts(self, operation: Operation) -> bool:
        return not self.store.is_over(operation, set_any=self.plan.pauses)

    def show(self, operation: Operation, results: Mapping[str, Result]) -> Reply:
        if results:
            outcome = view.show_outcome(self.plan, list(results.values()))
            over = operation.state == "done" and not self.lasts(operation)
            return no_longer_in_force(outcome, self.summary) if over else outcome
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
        if not present:
            return
        if present != plan.present.overrides or (live[POLICY] != plan.rule and not self.plan.pauses):
            raise Refused(f"The pause or {POLICY} changed after this plan was made, so nothing was sent.")
        shown = self.plan.exposure
        fresh = read_exposure(self.store.collector, [live], with_fates=True) if shown else None
        if not shown or not fresh:
            return
        wider = set(fresh.ranking) - set(shown.ranking) or (fresh.unseen and not shown.can_preempt)
        if wider or (self._loss_in(fresh) and not self.heavy_loss):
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
            if self.plan.pauses and not plan.obstacle:
                commands.append(["condor_config_val", "-address", address, "-set", f"{CONSIDER} = False"])
        return commands
