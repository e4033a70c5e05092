"""The failing nodes, in the database. `history/failing.py` finds them."""

from poolbot.nodes.status import FailingNode
from poolbot.store.database import Database
from poolbot.store.documents import Documents
from poolbot.store.forms import StoredForm

FAILING_NODE = StoredForm("failing-node", FailingNode)


def failing_in(database: Database) -> Documents[FailingNode]:
    return Documents(database, "failing_nodes", FAILING_NODE)
