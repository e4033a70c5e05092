"""The codes that HTCondor gives for the end of a run. A VacateReasonCode under 1000 is also a HoldReasonCode."""

NONE = 0
HELD_BY_USER = 1
HELD_BY_JOB = 3
JOB_RULE_UNDEFINED = 5
CANNOT_START = (4, 6, 7, 8, 9, 10, 14, 19, 20, 22, 23, 24, 25, 35, 43, 45, 48, 49)
SET_UP_BY_NODE = (19, 23, 45, 49)  # of those: its hook, the user's account there, its container runtime, the group
TRANSFER = (11, 12, 13, 16, 18, 32, 33, 36)
OUTPUT_TRANSFER = (12, 33, 36)
TRANSFER_TOO_LARGE = (32, 33)
SUBMITTED_ON_HOLD = 15
SPOOLING = 16
HELD_BY_STARTD = 21
HELD_BY_SYSTEM = 26
SYSTEM_RULE_UNDEFINED = 27
OUT_OF_RESOURCES = 34
OVER_TIME_LIMIT = (46, 47)  # allowed_job_duration and allowed_execute_duration
VACATED_BY_JOB = 1000
VACATED_BY_SYSTEM = 1001
FAST_STOP = 1004
UNSPECIFIED = 1005  # ordinary preemption and, before 24.3, nearly everything else
RECONNECT_FAILED = 1008
STARTER_FAILED = (1002, 1007, RECONNECT_FAILED)
CLAIM_DEACTIVATED = 1009
VACATE_COMMAND = 1010
PREEMPT_EXPRESSION = 1011
STARTD_SHUTDOWN = 1013
DRAINING = 1014
BY_RANK = 1018
BY_PRIORITY = 1019  # and every pslot preemption, even one by RANK
VACATE_JOB_COMMAND = 1022
JOB_REMOVED = 1023
CHECKPOINT = 1025
REFUSED_BY_SLOT = (1003, 1006, *range(1026, 1037))

RESOURCES = {102: "memory", 104: "disk"}  # the subcodes of OUT_OF_RESOURCES
