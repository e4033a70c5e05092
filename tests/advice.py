"""Every fix that poolbot can print, and sites with guards for them to spare."""

import ast
import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from poolbot.classads.expr import expression
from poolbot.condor_config import read_config
from poolbot.eviction.advice import Fix
from poolbot.history.causes import diagnose
from poolbot.history.evidence import SLOT_POLICY, PolicyRecord
from poolbot.policy import rules
from poolbot.policy.from_files import policy_of
from poolbot.policy.judge import judge
from tests.generated import ROOT
from tests.history.test_causes import TABLE

OVER = "MemoryUsage > Memory"
MEMORY_GUARDS = {"template": "use POLICY : HOLD_IF_MEMORY_EXCEEDED", "plain": f"PREEMPT = {OVER}"}
# Faults whose fixes no rule's own example draws.
_MORE_FAULTS = (
    "MaxJobRetirementTime = MY.RequestCpus * 86400",
    "PREEMPTION_REQUIREMENTS = MY.RequestCpus > 1",
    "PREEMPTION_REQUIREMENTS = True\nMaxJobRetirementTime = 86400",
)


@dataclass(frozen=True)
class Advice:
    site: str  # the config that it is given for
    lines: str
    first: bool = False

    @classmethod
    def of(cls, site, fix):
        return cls(site, fix.config, fix.where.startswith("first"))

    @property
    def followed(self):
        return f"{self.lines}\n{self.site}" if self.first else f"{self.site}\n{self.lines}"


def policy(text):
    return policy_of([[("site.conf", text)]], None, "StartJobs")


@cache
def all_advice(guard):
    """Fails if the source has a `Fix(...)` that is not among them."""
    made, construct = set(), Fix.__init__

    def noting(*arguments, **options):
        caller = sys._getframe(1)
        made.add((Path(caller.f_code.co_filename), caller.f_lineno))
        construct(*arguments, **options)

    with patch.object(Fix, "__init__", noting):
        found = [*_from_check(guard), *_from_why(guard)]
    found += [Advice(guard, rule.fix.config) for rule in rules.rules().values()]
    for path, module, call in _calls():
        try:
            found.append(Advice.of(guard, eval(ast.unparse(call), vars(import_module(module)))))
        except NameError:  # it is built from what the site has
            assert (path, call.lineno) in made, f"Nothing here draws the fix at {path}:{call.lineno}."
    return list(dict.fromkeys(found))


@cache
def _calls():
    return list(_find_calls())


def _find_calls():
    for folder in (ROOT / "bot", ROOT / "commands"):
        for path in folder.rglob("*.py"):
            module = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            text = path.read_text()
            for node in ast.walk(ast.parse(text if "Fix(" in text else "")):
                if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "Fix":
                    yield path, module, node


def _from_check(guard):
    for fault in (*(rule.example.config for rule in rules.rules().values()), *_MORE_FAULTS):
        site = f"{fault}\n{guard}"
        for judged in (policy(site), policy(fault if "DEFRAG" in fault else site)):  # defrag's host knows no guard
            yield from (Advice.of(site, each.fix) for each in judge(judged) if each.fix)
        judge(policy(fault))  # some faults are gone once the guard follows them, and their fixes with them
    files = policy(f"{guard}\nDEFRAG_INTERVAL = 60")
    subjects = [replace(each, names=["daemon"]) for each in files.subjects]
    live = replace(files, subjects=subjects, live=True, assignments=[], overrides={"daemon": {"DEFRAG_INTERVAL": "5"}})
    yield from (Advice.of(guard, each.fix) for each in judge(live) if each.fix)


def _from_why(guard):
    for site in (guard, f"{_MORE_FAULTS[0]}\n{guard}"):
        config = read_config([("site.conf", site)])
        knobs = {name: config.value(name, "STARTD").text for name in rules.knobs_of("STARTD")}
        slot = {name.lower(): expression(knobs[name.upper()] or "0") for name in SLOT_POLICY}
        for _, case in TABLE:
            evidence = replace(case.evidence, slot=slot, job={"requestcpus": 1})
            for known in (PolicyRecord(1, knobs), None):
                found = diagnose(replace(case, evidence=evidence, startd_policy=known))
                yield from (Advice.of(site, fix) for fix in found.fixes)
