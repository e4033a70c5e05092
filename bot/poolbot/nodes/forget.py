"""Letting go of nodes that have left the pool for good."""

from poolbot.access.people import Caller
from poolbot.ads.names import brief, fold
from poolbot.nodes.choosing import resolve
from poolbot.nodes.collector import Collector
from poolbot.operations.audit import Audit
from poolbot.reply import Reply, Step
from poolbot.reply.errors import Refused
from poolbot.reply.words import agree
from poolbot.store.database import Database


def forget_nodes(collector: Collector, database: Database, audit: Audit, caller: Caller, text: str) -> Reply:
    """It changes only poolbot's own record, so it needs no plan. Nodes that are still listed are skipped."""
    listed = collector.view().read_all()
    names = resolve(listed, text)
    if listed.partial and listed.refilling:
        raise Refused(f"Which nodes have gone is unknown, because {listed.partial.because}.", listed.partial.way_out)
    if closed := fold(listed.label(name) for name in names if name in listed.closed and name not in listed.nodes):
        raise Refused(f"poolbot still keeps {closed} closed.", Step("First:", ("undrain", closed), "Undrain"))
    gone = [name for name in names if name in listed.lost and not listed.master_of(name, listed.lost[name].machine)]
    if not gone:
        raise Refused(
            f"The collector still lists {brief(map(listed.label, names))}, or the master there.",
            "It drops a silent host after 15 minutes. Try again then.",
        )
    with database.transaction():
        collector.known.forget(gone)
        for name in gone:
            audit.add(caller, "forgotten", "It has left the pool for good.", target=name)
    answer = f"{brief(map(listed.label, gone))} {agree(len(gone), 'is', 'are')} forgotten, until seen again."
    return Reply(answer, data={"forgotten": gone}, tone="good")
