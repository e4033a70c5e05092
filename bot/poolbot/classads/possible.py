"""The values that a slot's expression can take while one job runs, however the slot and that job change."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from poolbot.classads.expr import Ad, evaluate, is_true, references
from poolbot.classads.terms import arguments_of, terms, varies

# What the starter measures, or a job sets through chirp. The startd copies these into its own ad of the job.
_MEASURED = re.compile(r".*(usage|size|cpu|bytes|reads|writes|time|date)|(chirp|recent).*|jobstate|numpids")
_DEEPEST = 40


@dataclass(frozen=True)
class Varying:
    """A value that can change."""

    text: str


@dataclass(frozen=True)
class Given:
    assumed: Ad  # the slot's attributes that are taken to stay as they are here
    slot: Ad
    job: Ad
    read_from_job: Collection[str]  # in lower case; of any other attribute, absence from `job` means nothing

    def values(self, text: str, depth: int = 0) -> list[Any]:
        if self._is_fixed(text):
            return [evaluate(text, self.assumed, self.job)]
        choice = arguments_of("ifThenElse", text)
        if len(choice) != 3 or depth > _DEEPEST:
            return [Varying(text)]
        condition, then, otherwise = choice
        taken = {True: [then], False: [otherwise], None: [then, otherwise]}[self.truth(condition)]
        found = [value for branch in taken for value in self.values(branch, depth + 1)]
        # ifThenElse gives undefined if its condition is, and then neither branch counts.
        return [*found, None] if len(taken) == 2 or self._is_undefined(condition) else found

    def truth(self, text: str, depth: int = 0) -> bool | None:
        """Whether it is true, or None if that can change."""
        if self._is_fixed(text):
            return is_true(evaluate(text, self.assumed, self.job))
        for operator, decisive in (("||", True), ("&&", False)):
            parts = terms(text, operator)
            if len(parts) > 1 and depth < _DEEPEST:
                truths = {self.truth(part, depth + 1) for part in parts}
                if decisive in truths:
                    return decisive
                return None if None in truths else not decisive
        return None

    def _is_undefined(self, text: str) -> bool:
        return self._is_fixed(text) and evaluate(text, self.assumed, self.job) is None

    def _is_fixed(self, text: str) -> bool:
        return not varies(text) and all(map(self._stays, references(text)))

    def _stays(self, reference: str) -> bool:
        scope, _, name = reference.lower().rpartition(".")
        if scope in ("", "my") and name in self.assumed.values:
            return True
        of_the_job = scope == "target" or (not scope and name in self.job and name not in self.slot)
        if not of_the_job or name not in self.read_from_job or _MEASURED.fullmatch(name):
            return False
        source = self.job.source(name)
        return not references(source) and not varies(source)
