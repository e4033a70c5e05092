"""How much it shows that no node fits."""

from dataclasses import replace

from poolbot.jobs.explanation import Explanation
from poolbot.jobs.situation import Situation


def no_node_fits(situation: Situation, explanation: Explanation) -> Explanation:
    """It shows nothing about the nodes that the collector does not list."""
    partial = situation.pool.partial
    if not partial:
        return explanation
    message = f"{explanation.message}, as far as the collector knows"
    return replace(
        explanation, certainty="inferred", message=message, evidence=[*explanation.evidence, str(partial)], never=False
    )
