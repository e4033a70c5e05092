"""The [drain] settings."""

from poolbot.parsing.setting_types import Duration, Section, setting


class DrainSettings(Section):
    switch: str = setting("StartJobs", "The slot attribute that cordons a node.", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    budget_percent: float = setting(25, "The share of the pool's cores that may be closed at once.", ge=0, le=100)
    budget_nodes: int = setting(5, "This many nodes may always be closed, whatever their share.", ge=0)
    second_operator_above: float = setting(100, "Core-hours lost above which a second operator must confirm.", ge=0)
    reminder: Duration = setting("1h", "How long before a --by deadline to remind, at most.")
