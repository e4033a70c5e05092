"""Its program could not be started, as when that or its input file is missing. It is not counted as an eviction.

Proven by the hold code. The error's number tells the job's fault from the node's.
"""

import errno

from poolbot.ads import codes
from poolbot.history import file_errors
from poolbot.history.diagnosis import Diagnosis
from poolbot.history.evidence import Case

ORDER = 5
BLAME = "files"

_SHADOW_HOOK = 48
# By code: what failed, and the line of the submit file.
_WHAT = {
    4: ("its credential is damaged", "x509userproxy"),
    6: ("its executable could not be run", "executable"),
    **dict.fromkeys((7, 9), ("its output or error file could not be opened", "output and error")),
    **dict.fromkeys((8, 10), ("its input file could not be opened", "input")),
    14: ("its working folder could not be used", "initialdir"),
    20: ("it missed its start time", "deferral_time and deferral_window"),
    22: ("its log could not be written", "log"),
    25: ("its cron settings are not valid", "cron_*"),
    35: ("its container image could not be used", "docker_image"),
    43: ("its PreCmd failed", "+PreCmd"),
}


def detect(case: Case) -> Diagnosis | None:
    if case.code not in codes.CANNOT_START:
        return None
    what, line = _WHAT.get(case.code, ("the node could not set it up", ""))
    error = file_errors.in_words(case.run.subcode)
    fault = "node" if case.code in codes.SET_UP_BY_NODE else file_errors.fault_of(case.run.subcode)
    if not fault and case.code in (4, 20, 25, 43):
        fault = "job"
    remedy = "Read the StarterLog of that node. Once it is mended, release the job."
    if line and fault != "node":
        remedy = f"Check {line} in the submit file, as the node sees it. Then release the job, or submit it again."
    if case.run.subcode == errno.EDQUOT:
        remedy = "Free some of its owner's disk quota. Then release the job."
    if case.code == _SHADOW_HOOK:
        what, fault = "a hook on its access point failed", None
        remedy = "Read the ShadowLog of its access point. Once the hook is mended, release the job."
    because = f"{what} ({error})" if error else what
    return Diagnosis(
        "proven", "a failure to start", [file_errors.quoted(case)], because=because, remedy=remedy, fault=fault
    )
