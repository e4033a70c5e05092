"""Its files could not be transferred, as when an output file was never made. It is not counted as an eviction.

Proven by the hold code. The error's number tells the job's fault from a full or broken disk.
"""

from poolbot.ads import codes
from poolbot.history import file_errors
from poolbot.history.diagnosis import Diagnosis, Fault
from poolbot.history.evidence import Case

ORDER = 6
BLAME = "files"


def detect(case: Case) -> Diagnosis | None:
    if case.code not in codes.TRANSFER:
        return None
    because, fault, remedy = _explain(case)
    return Diagnosis(
        "proven", "a failed transfer", [file_errors.quoted(case)], because=because, remedy=remedy, fault=fault
    )


def _explain(case: Case) -> tuple[str, Fault | None, str]:
    side = "output" if case.code in codes.OUTPUT_TRANSFER else "input"
    if case.code == codes.SPOOLING:
        return "its input is still being sent to the access point", None, "It is released once that ends."
    if case.code in codes.TRANSFER_TOO_LARGE:
        return f"its {side} is over the size limit", "job", f"Transfer less, or raise max_transfer_{side}_mb."
    error, fault = file_errors.in_words(case.run.subcode), file_errors.fault_of(case.run.subcode)
    because = f"its {side} could not be transferred" + (f" ({error})" if error else "")
    if fault == "node" and "failure at access point" in case.run.reason:
        return because, "site", "Make room on the access point's disk, or mend it. Then release the job."
    if fault == "node":
        return because, fault, "Make room on the node's disk, or mend it. Then release the job."
    if fault and side == "output":
        remedy = "Check transfer_output_files. A file that is missing often means that the program failed first."
        return because, fault, f"{remedy} Releasing the job runs it again from the start."
    if fault:
        return because, fault, "Check executable and transfer_input_files. Then release the job."
    return because, None, "The reason names the file or the server. If the trouble has passed, release the job."
