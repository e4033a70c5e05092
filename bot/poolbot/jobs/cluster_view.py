"""A cluster in words."""

from collections import Counter
from dataclasses import replace

from poolbot.ads.job_id import JobId
from poolbot.ads.names import short
from poolbot.eviction.fate import HELD, IDLE
from poolbot.history.causes import is_eviction
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.recorder import removed_for_good
from poolbot.history.schedds import daemon_of
from poolbot.jobs.ended import how_it_ended
from poolbot.jobs.explanation import unknown
from poolbot.jobs.kinds import JobFilter, Kinds, read_kinds
from poolbot.jobs.kinds_view import group_table, groups_of, why_buttons
from poolbot.jobs.lookup import Found
from poolbot.jobs.pool_facts import LivePool
from poolbot.jobs.situation import Situation
from poolbot.jobs.waits import why_it_waits
from poolbot.reply import Bullets, Facts, Reply, Step, Table
from poolbot.reply.errors import PoolError
from poolbot.reply.words import agree, clip, core_hours, count, listing, sentence


def show_cluster(history: History, cluster: JobId, found: Found) -> Reply:
    """Its evictions first, if it had any. Then what keeps its other jobs from running, or made them fail."""
    reply, failed = _show_evictions(history, cluster, found), [each for each in found.standings.values() if each.failed]
    waiting_kinds = _waiting(history, cluster, found)
    groups, sentences, steps = groups_of(waiting_kinds), [], list(reply.steps)
    now = unknown("its jobs differ; ask about one of them")
    if groups:
        now = groups[0].example.explanation
        sentences.append(
            f"{groups[0].count:,} {agree(groups[0].count, 'is', 'are')} {groups[0].state}: {sentence(now.message)}"
        )
    if failed:
        job, ending = failed[0].job, how_it_ended(failed[0])
        now = now if groups else ending
        sentences.append(f"{len(failed):,} failed; for {job}, {ending.message}.")
        steps.append(Step("For one that failed:", ("why", job.global_id), f"Why {job}"))
    if found.factory:
        waiting = why_it_waits(
            Situation(found.factory, found.source.schedd, LivePool(history.collector), history.clock.now())
        )
        unmade = found.factory.integer("TotalSubmitProcs") - found.factory.integer("JobMaterializeNextProcId")
        sentences.append(f"{unmade:,} more {agree(unmade, 'is', 'are')} not in the queue yet: {waiting.message}.")
    answer = " ".join([reply.answer, *sentences])
    if sentences and not found.runs:
        answer = f"In cluster {cluster}, {' '.join(sentences)} {reply.answer}"
    unread = Bullets([f"Why its jobs wait could not be read. {line}" for line in waiting_kinds.unread])
    return replace(
        reply,
        answer=answer,
        blocks=[*reply.blocks, group_table(groups), unread],
        steps=[*steps, *why_buttons(groups)],
        data={**reply.data, "now": now.data(), "groups": [group.data() for group in groups]},
    )


def _waiting(history: History, cluster: JobId, found: Found) -> Kinds:
    if not any(standing.status in (IDLE, HELD) for standing in found.standings.values()):
        return Kinds([], [])
    try:
        wanted = JobFilter(("idle", "held"), cluster=cluster.cluster)
        return read_kinds(history.collector, wanted, [daemon_of(found.source)])
    except PoolError as error:  # its evictions are on record all the same
        return Kinds([], [str(error)])


def _show_evictions(history: History, cluster: JobId, found: Found) -> Reply:
    episodes = [Episode.of(history, stored) for stored in found.runs]
    evictions = [each for each in episodes if is_eviction(each.diagnosis.cause)]
    fates = Counter(standing.fate for standing in found.standings.values())
    jobs = count(len({*found.standings, *(each.run.job for each in episodes)}), "job")
    causes = Counter(each.diagnosis.cause for each in evictions)
    data = {
        "job": str(cluster),
        "schedd": found.source.schedd,
        "fate": next(iter(fates.most_common(1)), ["unknown"])[0],
        "fates": dict(fates),
        "runs": [each.data() for each in episodes],
    }
    states = Counter("failed" if standing.failed else standing.fate for standing in found.standings.values())
    facts = [("Jobs", listing(f"{number:,} {state}" for state, number in states.most_common()))]
    recorded = Counter(each.run.job for each in episodes)
    unsure = sum(standing.runs_cut_short > recorded[job] for job, standing in found.standings.items())
    caveats = found.caveats()
    if unsure:
        caveats.append(f"{count(unsure, 'job')} had runs of which no record tells how they ended.")
    if not evictions:
        error = found.unread.get(found.source.schedd)
        answer = f"Cluster {cluster} has {jobs}, and no eviction on record."
        return Reply(answer, [Facts(facts), Bullets(caveats)], data=data, failure=error.kind if error else None)
    facts += [
        ("Causes", listing(f"{number:,} {cause}" for cause, number in causes.most_common())),
        ("Core-hours lost", core_hours(sum(each.run.core_seconds_lost for each in evictions))),
        ("Removed for good", f"{sum(removed_for_good(each.case) for each in evictions):,}"),
    ]
    evictions.sort(key=lambda each: -each.run.core_seconds_lost)
    rows = [
        (
            str(each.run.job),
            history.clock.show(each.run.ended),
            short(each.run.node),
            each.diagnosis.cause,
            clip(each.diagnosis.by or "", 40),
        )
        for each in evictions
    ]
    hit = len({each.run.job for each in evictions})
    answer = f"{hit:,} of the {jobs} in cluster {cluster} {agree(hit, 'was', 'were')} evicted."
    answer += f" The commonest cause is {causes.most_common(1)[0][0]}."
    worst = evictions[0].run.job
    step = Step("For the one that lost most:", ("why", str(worst), "--schedd", worst.schedd), f"Why {worst}")
    return Reply(
        answer, [Facts(facts), Table(("Job", "Evicted", "Node", "Cause", "By"), rows), Bullets(caveats)], [step], data
    )
