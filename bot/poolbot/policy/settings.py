"""The [check] settings."""

from typing import Annotated

from pydantic import AfterValidator, Field

from poolbot.parsing.setting_types import Section, setting
from poolbot.reply.words import clip, did_you_mean
lazy from poolbot.policy.rules import rule_name, rules  # it loads the ClassAd library


def _of_known_rules(reasons: dict[str, str]) -> dict[str, str]:
    for name in reasons:
        if rule_name(name) not in rules():
            raise ValueError(f'there is no rule "{clip(name, 60)}".{did_you_mean(name, rules())} `explain` lists them')
    return reasons


class CheckSettings(Section):
    silence: Annotated[dict[str, Annotated[str, Field(min_length=3)]], AfterValidator(_of_known_rules)] = setting(
        {}, "Rules that `check` leaves out, each with your reason."
    )
