"""The simulated workspace's users and channels."""

from dataclasses import dataclass

TEAM_ID = "T0POOL0001"
APP_ID = "A0POOLBOT1"
BOT_ID = "B0POOLBOT1"


@dataclass(frozen=True)
class User:
    id: str
    name: str
    team_id: str = TEAM_ID


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    private: bool = False
    shared: bool = False  # by Slack Connect, as its events say

    def has(self, user: User) -> bool:
        """So that they can be tried anywhere, other teams are in every public channel. The private one lacks the bot."""
        return not self.private or (user.team_id == TEAM_ID and user != BOT)


BOT = User("U0POOLBOT1", "poolbot")
ADMIN = User("U0ADMIN001", "admin")
OPERATOR = User("U0OPERATOR1", "operator")
SECOND_OPERATOR = User("U0OPERATOR2", "operator2")
VIEWER = User("U0VIEWER01", "viewer")
OUTSIDER = User("U0OUTSIDER", "outsider", "T0OTHER001")
GRID_MEMBER = User("U0GRIDMEM1", "sibling", "T0SIBLING1")  # on Enterprise Grid: a member whose own workspace is another

OPS = Channel("C0POOLOPS1", "pool-ops")
GENERAL = Channel("C0GENERAL1", "general", shared=True)
PRIVATE = Channel("C0PRIVATE1", "private", private=True)

USERS = {user.id: user for user in (ADMIN, OPERATOR, SECOND_OPERATOR, VIEWER, OUTSIDER, GRID_MEMBER)}
CHANNELS = {channel.id: channel for channel in (OPS, GENERAL, PRIVATE)}
NAMES = {BOT.id: BOT.name} | {u.id: u.name for u in USERS.values()} | {c.id: c.name for c in CHANNELS.values()}
