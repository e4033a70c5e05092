"""Digests' marks and open alerts, in the database."""

from poolbot.oncall.model import DigestMark, Incident
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import StoredForm

DIGEST_MARK, INCIDENT = StoredForm("digest-mark", DigestMark), StoredForm("incident", Incident)


def marks_in(database: Database) -> Documents[DigestMark]:
    return Documents(database, "digests", DIGEST_MARK)


def incidents_in(database: Database) -> Documents[Incident]:
    return Documents(database, "incidents", INCIDENT)
