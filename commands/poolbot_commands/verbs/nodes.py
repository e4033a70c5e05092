"""Show the pool and every node that is not open"""

from collections import Counter
from dataclasses import replace

import click

from poolbot.core.people import Role
from poolbot.core.reply import Block, Facts, Reply, Step, Table
from poolbot.core.survey import Survey
from poolbot.core.words import agree, count, listing, span
from poolbot.ops.site import Site
from poolbot.ops.survey import recent_survey, status_table, survey_named
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("names", nargs=-1, metavar="NODES")
def nodes(call: Call, names: tuple[str, ...]) -> Reply:
    """Sums up the pool and lists the nodes that are not open, with who closed them, why and when.

    Nodes that you name are asked directly, and shown in detail.
    """
    site = call.site
    survey = survey_named(site, ",".join(names)) if names else recent_survey(site)
    reply = _one_node(site, survey) if len(survey.statuses) == 1 and names else _many_nodes(site, survey, bool(names))
    data = [
        {"node": each.node, "state": each.state, "reason": each.reason, "by": each.by, "jobs": each.jobs}
        for each in survey.statuses
    ]
    source = "the nodes themselves" if names else "the collector"
    footnote = f"Read from {source} {span(site.now() - survey.at)} ago"
    return replace(reply, data={"nodes": data, "read_at": survey.at}, footnote=footnote)


def _many_nodes(site: Site, survey: Survey, show_open: bool) -> Reply:
    statuses = survey.statuses
    tally = Counter(status.state for status in statuses)
    others = listing(f"{tally[state]:,} {state}" for state in ("draining", "drained", "missing") if tally[state])
    total = len(statuses)
    answer = f"{tally['open']:,} of {count(total, 'node')} {agree(tally['open'], 'is', 'are')} open; {others}."
    if total == 1:
        answer = f"The one node is {statuses[0].state}."
    elif not others:
        answer = f"All {total:,} nodes are open."
    if survey.partial:
        answer = f"{tally['open']:,} of {count(total, 'listed node')} {agree(tally['open'], 'is', 'are')} open"
        answer += f"{others and f'; {others}'}. {survey.partial}"
    cores = sum(status.cores for status in statuses)
    closed_cores = sum(status.cores for status in statuses if status.state != "open")
    facts = Facts(
        [
            ("Cores", f"{cores:,}, of which {closed_cores:,} closed"),
            ("Running jobs", f"{sum(each.jobs for each in statuses):,}"),
        ]
    )
    shown = [status for status in statuses if show_open or status.state != "open"]
    steps = [Step("For one node in detail:", ("nodes", (shown or statuses)[0].label))]
    doubt = tally["missing"] or survey.partial
    return Reply(answer, [facts, status_table(site, shown)], steps, tone="warning" if doubt else "plain")


def _one_node(site: Site, survey: Survey) -> Reply:
    (status,) = survey.statuses
    facts = [
        ("Name", status.node),
        ("Cores", str(status.cores or "")),
        ("Closed by", status.by),
        ("Reason", status.reason),
    ]
    facts.append(("Since", site.clock(status.since) if status.since else ""))
    if closure := status.closure:
        facts += [("Method", closure.method), ("Deadline", site.clock(closure.deadline) if closure.deadline else "")]
    node = survey.nodes[status.node] if status.node in survey.heard else None
    rows = [
        (job.id, job.user, f"{job.cpus:g}", span(job.age), job.slot.text("Activity"))
        for job in (node.jobs if node and status.jobs else ())
    ]
    blocks: list[Block] = [
        Facts([pair for pair in facts if pair[1]]),
        Table(("Job", "User", "Cores", "Running for", "Activity"), rows),
    ]
    jobs = {
        "open": f", with {count(status.jobs, 'job')} running",
        "draining": f", with {count(status.jobs, 'job')} left",
    }
    answer = f"{status.label} is {status.state}{jobs.get(status.state, '')}."
    if status.state == "open":
        return Reply(answer, blocks, [Step("To close it:", ("drain", status.label, "REASON"))])
    if status.state == "missing":
        return Reply(
            answer, blocks, [Step("Check its host. What poolbot did there:", ("log", status.label))], tone="warning"
        )
    return Reply(answer, blocks, [Step("To reopen it:", ("undrain", status.label), "Undrain")])
