"""One interrupted run, with its diagnosis."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from poolbot.ads.names import short
from poolbot.history.causes import diagnose, is_eviction
from poolbot.history.diagnosis import Diagnosis
from poolbot.history.evidence import Case
from poolbot.history.history import History
from poolbot.history.recorder import case_of
from poolbot.history.run import Run
from poolbot.history.runs_table import StoredRun
from poolbot.reply import Block, Text
from poolbot.reply.words import span


@dataclass(frozen=True)
class Episode:
    case: Case
    diagnosis: Diagnosis
    intended: str = ""  # the site's reason

    @classmethod
    def of(cls, history: History, stored: StoredRun) -> Episode:
        case = case_of(history, stored)
        found = diagnose(case)
        if pool := case.run.elsewhere:
            return cls(case, replace(found, fixes=[], remedy=f"Ask the admins of {pool}, whose policy it was."))
        if intended := history.intentions.reason(case, found.cause):
            return cls(case, replace(found, fixes=[], remedy=f"Nothing: the site intends this ({intended})."), intended)
        measured = history.measured() if any(fix.hours for fix in found.fixes) else None
        return cls(case, replace(found, fixes=[fix.by_the_record(measured) for fix in found.fixes]))

    @property
    def run(self) -> Run:
        return self.case.run

    def data(self) -> dict[str, Any]:
        run, found, winner = self.run, self.diagnosis, self.case.evidence.winner
        return {
            "job": str(run.job),
            "run": run.number,
            "node": run.node,
            "started": run.started,
            "ended": run.ended,
            "cause": found.cause,
            "certainty": found.certainty,
            "by": found.by,
            "elsewhere": run.elsewhere or None,
            "intended": self.intended or None,
            "winner": winner.job if winner and found.by == winner.user else None,
            "core_hours_lost": run.core_seconds_lost / 3600,
            "evidence": [{"certainty": claim.certainty, "text": claim.text} for claim in found.claims],
            "fixes": [{"role": fix.role, "config": fix.config, "where": fix.where} for fix in found.fixes],
            "limit": asdict(found.breach) if found.breach else None,
        }

    def advice(self) -> list[Block]:
        return [Text(self.diagnosis.remedy, "What to do"), *(fix.block() for fix in self.diagnosis.fixes)]

    def __str__(self) -> str:
        found = self.diagnosis
        verb = "evicted from" if is_eviction(found.cause) else "stopped on"
        how = (f", {found.how}" if found.how else "") + (" (inferred)" if found.certainty == "inferred" else "")
        because = f", {'and' if found.how else 'because'} {found.because}" if found.because else ""
        pool = f", in the pool {self.run.elsewhere}," if self.run.elsewhere else ""
        return f"{verb} {short(self.run.node)}{pool} by {found.agent} after {span(self.run.duration)}{how}{because}"
