"""The HTCondor configuration of the sandbox. None of it gives the bot a right: only the drop-ins do."""

import shutil
from pathlib import Path

from poolbot_sandbox.workspace import Workspace

DOMAIN = "pool.test"
UNOBTRUSIVE = f"""
MAIL = {shutil.which("true") or "/bin/true"}
PREEN =
BASE_CGROUP =
STARTD_DETECT_GPUS =
SINGULARITY =
DOCKER =
JAVA =
MOUNT_UNDER_SCRATCH =
RUNBENCHMARKS = False
ENABLE_KERNEL_TUNING = False
DISCARD_SESSION_KEYRING_ON_STARTUP = False
CREATE_LOCKS_ON_LOCAL_DISK = False
CREATE_CORE_FILES = False
MASTER_CHECK_NEW_EXEC_INTERVAL = 0
MAX_DEFAULT_LOG = 100 Mb
"""
QUICK = """
CONDOR_FSYNC = False
ENABLE_URL_TRANSFERS = False
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
# If a schedd's first RESCHEDULE meets a starting cycle, it and the negotiator wait for each other for 20 s.
SCHEDD_SEND_RESCHEDULE = False
UPDATE_INTERVAL = 3
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 2
# A collector that was restarted knows the whole pool again within seconds.
MASTER_UPDATE_INTERVAL = 5
NEGOTIATOR_UPDATE_INTERVAL = 5
SCHEDD_INTERVAL = 5
"""


def machine(name: str) -> str:
    return name if "." in name else f"{name}.{DOMAIN}"


def _network(workspace: Workspace, collector_port: int) -> str:
    return f"""
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:{collector_port}
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
NO_DNS = True
DEFAULT_DOMAIN_NAME = {DOMAIN}
UID_DOMAIN = {DOMAIN}
TRUST_DOMAIN = {DOMAIN}
CONDOR_IDS = {workspace.uid}.{workspace.gid}
USER_CONFIG_FILE =
LOCAL_CONFIG_FILE =
LOCAL_CONFIG_DIR =
"""


def client(workspace: Workspace, collector_port: int, tokens: Path) -> str:
    """The bot's side. Tokens only, or on this shared machine it would be known by its Unix account."""
    return f"""{_network(workspace, collector_port)}
SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
SEC_TOKEN_DIRECTORY = {tokens}
SEC_TOKEN_SYSTEM_DIRECTORY = {tokens}
"""


def common(workspace: Workspace, collector_port: int) -> str:
    release = workspace.release
    security = "recommended" if int(release.version.partition(".")[0]) >= 24 else "recommended_v9_0"
    return f"""{_network(workspace, collector_port)}
RELEASE_DIR = {release.prefix}
LIBEXEC = {release.libexec}
ETC = {workspace.directory}
FILESYSTEM_DOMAIN = {DOMAIN}
TRUST_UID_DOMAIN = True
COLLECTOR_NAME = poolbot sandbox

use security:{security}({workspace.user})
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
SEC_CLIENT_AUTHENTICATION_METHODS = FS
SEC_PASSWORD_DIRECTORY = $(ETC)/passwords.d
SEC_TOKEN_DIRECTORY = $(ETC)/tokens.d
# Other users of this machine cannot enter this directory, so they cannot authenticate and submit jobs.
FS_LOCAL_DIR = $(ETC)

{UNOBTRUSIVE}{QUICK}"""


def host(machine: str, directory: Path, port: int) -> str:
    return f"""
NETWORK_HOSTNAME = {machine}
LOCAL_DIR = {directory}
LOCK = $(LOCAL_DIR)/lock
SHARED_PORT_PORT = {port}
"""


def manager(*, defrag: bool) -> str:
    if not defrag:
        return "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR"
    return """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR DEFRAG
DEFRAG_INTERVAL = 3
DEFRAG_UPDATE_INTERVAL = 3
"""


def access_point() -> str:
    return "DAEMON_LIST = MASTER SCHEDD"


def execute_node(*, cpus: int, static: bool) -> str:
    return f"""
DAEMON_LIST = MASTER STARTD
NUM_CPUS = {cpus}
MEMORY = {cpus * 2048}
use FEATURE : {"StaticSlots" if static else "PartitionableSlot"}
# Logs each timer, so that a test can count how often the policy was evaluated.
STARTD_DEBUG = $(STARTD_DEBUG) D_COMMAND:2
"""
