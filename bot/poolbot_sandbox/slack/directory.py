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

    def has(self, user: User) -> bool:
        """Public channels are shared with the other team; the private one has neither that team nor the bot."""
        return not self.private or (user.team_id == TEAM_ID and user != BOT)


BOT = User("U0POOLBOT1", "poolbot")
ADMIN = User("U0ADMIN001", "admin")
OPERATOR = User("U0OPERATOR1", "operator")
SECOND_OPERATOR = User("U0OPERATOR2", "operator2")
VIEWER = User("U0VIEWER01", "viewer")
OUTSIDER = User("U0OUTSIDER", "outsider", "T0OTHER001")

OPS = Channel("C0POOLOPS1", "pool-ops")
GENERAL = Channel("C0GENERAL1", "general")
PRIVATE = Channel("C0PRIVATE1", "private", private=True)

USERS = {user.id: user for user in (ADMIN, OPERATOR, SECOND_OPERATOR, VIEWER, OUTSIDER)}
CHANNELS = {channel.id: channel for channel in (OPS, GENERAL, PRIVATE)}
NAMES = {BOT.id: BOT.name} | {u.id: u.name for u in USERS.values()} | {c.id: c.name for c in CHANNELS.values()}
