"""What Slack's errors mean: which are final, and which will pass."""

import re
from http.client import HTTPException

from slack_sdk.errors import SlackApiError

NETWORK_ERRORS = (OSError, HTTPException)
BLOCK_ERRORS = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long")
SLACKS_TROUBLE = (
    "",
    "ratelimited",
    "rate_limited",
    "message_limit_exceeded",
    "request_timeout",
    "service_unavailable",
    "internal_error",
    "fatal_error",
    "update_failed",
    "team_added_to_org",
    "org_login_required",
    "external_channel_migrating",
)
_BAD_TOKEN = ("not_authed", "invalid_auth", "token_expired", "token_revoked", "account_inactive", "accesslimited")
# These say nothing against the message. Any other refusal is final, since Slack keeps adding reasons and a message
# that is tried for ever holds up all the others.
_NOT_NOW = (*SLACKS_TROUBLE, *_BAD_TOKEN, "missing_scope")


def error_code(error: SlackApiError) -> str:
    """Empty unless Slack itself gave a reason. For a proxy's own page, the SDK puts a sentence in the code's place."""
    data = error.response.data
    code = str(data.get("error", "")) if isinstance(data, dict) else ""
    return code if re.fullmatch(r"\w+", code) else ""


def is_final(error: SlackApiError) -> bool:
    return error.response.status_code == 200 and error_code(error) not in _NOT_NOW
