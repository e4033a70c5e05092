"""Groups of jobs in words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from poolbot.grouping import grouped
from poolbot.jobs.kinds import Kind, Kinds, State
from poolbot.reply import Bullets, Reply, Step, Table, Tone
from poolbot.reply.words import clip, count, listing, sentence

_BUTTONS = 5


@dataclass(frozen=True)
class Group:
    """The kinds that share a state and a cause, largest first."""

    state: State
    cause: str
    kinds: list[Kind]

    @property
    def count(self) -> int:
        return sum(kind.count for kind in self.kinds)

    @property
    def users(self) -> list[str]:
        jobs: Counter[str] = Counter()
        for kind in self.kinds:
            jobs[kind.user] += kind.count
        return [user for user, _ in jobs.most_common()]

    @property
    def example(self) -> Kind:
        return self.kinds[0]

    def data(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "cause": self.cause,
            "count": self.count,
            "users": self.users,
            "example": str(self.example.example),
            "schedd": self.example.example.schedd,
            "message": self.example.explanation.message,
        }


def groups_of(found: Kinds) -> list[Group]:
    by_cause = grouped(found.kinds, lambda kind: (kind.state, kind.explanation.cause))
    return sorted((Group(*key, kinds) for key, kinds in by_cause.items()), key=lambda group: -group.count)


def show_jobs(found: Kinds, states: Sequence[State], scope: str) -> Reply:
    """`scope` words the filters, such as " of alice"."""
    groups = groups_of(found)
    total = sum(group.count for group in groups)
    data = {"total": total, "groups": [group.data() for group in groups], "unknown": found.unread}
    unread = Bullets(found.unread, "Could not be read")
    tone: Tone = "warning" if found.unread else "plain"
    if not groups:
        which = listing(states, joint="or")
        answer = f"No job{scope} is {which}."
        if found.unread:
            answer = f"No job{scope} is known to be {which}, but not everything could be read."
        return Reply(answer, [unread], data=data, tone=tone, failure="unreachable" if found.unread else None)
    counts = {state: sum(group.count for group in groups if group.state == state) for state in states}
    tally = listing(f"{number:,} {state}" for state, number in counts.items() if number)
    answer = f"{'At least ' if found.unread else ''}{count(total, 'job')}{scope}: {tally}."
    if stuck := next((group for group in groups if group.state != "running"), None):
        example = stuck.example
        answer += f" The commonest cause is {stuck.cause} ({stuck.count:,} {stuck.state})."
        answer += f" For {example.example}, {sentence(example.explanation.message)}"
    return Reply(answer, [group_table(groups), unread], why_buttons(groups), data, tone)


def group_table(groups: Sequence[Group]) -> Table:
    rows = [
        (
            f"{group.count:,}",
            group.state,
            group.cause,
            listing(group.users, 3),
            f"{group.example.example}: {clip(group.example.explanation.message, 160)}",
        )
        for group in groups
    ]
    return Table(("Jobs", "State", "Cause", "Users", "For example"), rows)


def why_buttons(groups: Sequence[Group]) -> list[Step]:
    return [
        Step(
            f"For {group.cause}:",
            ("why", str(job), "--schedd", job.schedd),
            f"Why {job} ({group.cause})",
            slack_only=index >= _BUTTONS,
        )
        for index, group in enumerate(groups)
        for job in [group.example.example]
    ]
