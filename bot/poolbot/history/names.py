"""The users and nodes on record that someone means. A name that the pool has never had is an error, not an all-clear."""

from poolbot.ads.names import in_group, matcher, means_user, short
from poolbot.history.history import History
from poolbot.reply import Step
from poolbot.reply.errors import NotFound
from poolbot.reply.words import clip, did_you_mean


def users_meant(history: History, typed: str) -> list[str]:
    recorded = history.every_run.names("user")
    if found := [name for name in recorded if means_user(typed, name)]:
        return found
    known = known_users(history)
    if any(means_user(typed, name) for name in known):
        return []
    hint = did_you_mean(typed, {part for name in known for part in (name, *name.rsplit(".", 1))})
    raise NotFound(f"No user or group {clip(typed, 60)} is known here.{hint}", Step("See who has jobs:", ("jobs",)))


def known_users(history: History) -> set[str]:
    accounts = history.pool.ads("Accounting", ["Name"]) + history.pool.ads("Submitter", ["Name"])
    listed = {ad.text("Name").partition("@")[0] for ad in accounts}
    return listed.union(history.every_run.names("user"))


def known_nodes(history: History) -> set[str]:
    return history.collector.last_polled().names.union(history.every_run.names("node"))


def members_of(history: History, group: str) -> list[str]:
    """Those on record."""
    if found := [name for name in users_meant(history, group) if in_group(group, name)]:
        return found
    if users_meant(history, group):
        raise NotFound(f"{clip(group, 60)} is a user, and no accounting group.", "Use --user.")
    return []


def nodes_meant(history: History, typed: str) -> list[str]:
    recorded = history.every_run.names("node")
    means = matcher(typed)
    if found := list(filter(means, recorded)):
        return found
    known = known_nodes(history)
    if any(map(means, known)):
        return []
    hint = did_you_mean(typed, map(short, known))
    raise NotFound(f"No node {clip(typed, 60)} is known here.{hint}", Step("See the pool's nodes:", ("nodes",)))
