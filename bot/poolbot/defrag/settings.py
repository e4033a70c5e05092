"""The [defrag] settings."""

from typing import Annotated

from pydantic import AfterValidator, Field

from poolbot.parsing.setting_types import Duration, Section, setting
from poolbot.reply.errors import BadUsage
lazy from poolbot.defrag.knobs import find_knob  # it loads the ClassAd library


def _by_knob(limits: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    for name, (low, high) in limits.items():
        if not low <= high:  # nan too
            raise ValueError(
                f"{name} = [{low:g}, {high:g}] allows no value. Put the lowest first, and inf for no limit"
            )
    try:
        return {find_knob(name).name: bounds for name, bounds in limits.items()}
    except BadUsage as error:
        raise ValueError(str(error)) from None


class DefragSettings(Section):
    limits: Annotated[dict[str, tuple[float, float]], AfterValidator(_by_knob)] = Field(
        {}, description="Narrower ranges for numeric knobs, such as `{ rate = [0, 60] }`."
    )
    grace: Duration = setting("30m", "A job counts as evicted by defrag if a drain would leave it no more than this.")
