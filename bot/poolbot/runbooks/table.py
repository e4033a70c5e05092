"""Runs in the database."""

from poolbot.runbooks.run import RunbookRun
from poolbot.store.database import Database
from poolbot.store.documents import WithState
from poolbot.store.forms import StoredForm

RUNBOOK_RUN = StoredForm("runbook-run", RunbookRun)


class RunbookRuns(WithState[RunbookRun]):
    def __init__(self, database: Database) -> None:
        super().__init__(database, "runbook_runs", RUNBOOK_RUN)

    def open(self) -> list[RunbookRun]:
        return self.in_state("running", "paused")

    def is_open(self, run_id: str) -> bool:
        return any(run.id == run_id for run in self.open())
