"""Checking config text, and mending it with the real `patch`."""

import subprocess

from poolbot.policy.files import read_host
from poolbot.policy.from_files import policy_of
from poolbot.policy.judge import judge
from poolbot.policy.rules import rules
from poolbot.policy.view import show_diff

LIVE_ONLY = {"runtime-override", "several-defrags", "version-has-known-fault"}
IN_FILES = sorted(set(rules()) - LIVE_ONLY)
PATIENT = "MaxJobRetirementTime = 72 * 3600\n"


def policy(*texts, role=None):
    """Each text is another host's."""
    return policy_of([[(f"{number}.conf", text)] for number, text in enumerate(texts)], role, "StartJobs")


def found(*texts, role=None):
    """The worst severity of each rule that fires."""
    return {finding.rule: finding.severity for finding in reversed(judge(policy(*texts, role=role)))}


def patched(folder, *texts, notes=True):
    """The texts are those of one host's files."""
    paths = [folder / f"{number} site.conf" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(errors="surrogateescape"))
    host = [file for path in paths for file in read_host(path)]
    diff = show_diff(policy_of([host], None, "StartJobs"), {}, notes=notes).output.encode(errors="surrogateescape")
    subprocess.run(["patch", "-p0", "--binary", "-d", "/", "--fuzz=0"], input=diff, check=True, capture_output=True)
    return [path.read_bytes().decode(errors="surrogateescape") for path in paths]
