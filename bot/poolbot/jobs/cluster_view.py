"""A cluster's evictions in words."""

from collections import Counter

from poolbot.ads.job_id import JobId
from poolbot.ads.names import short
from poolbot.history.causes import is_eviction
from poolbot.history.episode import Episode
from poolbot.history.history import History
from poolbot.history.recorder import removed_for_good
from poolbot.jobs.lookup import Found
from poolbot.reply import Bullets, Facts, Reply, Step, Table
from poolbot.reply.words import agree, clip, core_hours, count, listing


def show_cluster(history: History, cluster: JobId, found: Found) -> Reply:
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
    facts = [("Jobs", listing(f"{number:,} {fate}" for fate, number in fates.most_common()))]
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
