"""HTCondor as a site runs it: as root, with its package's security, on hosts that share only the signing key.

cm and cm2 each have a collector and a negotiator, and cm2's serves wn2 alone. wn3 takes no connection, and is reached by
CCB. far is another pool, with a key of its own, which flocks to this one as ap1 does to it.
"""

import secrets
import shutil
from contextlib import suppress
from itertools import count
from textwrap import dedent

from poolbot.parallel import ask_each
from poolbot_sandbox.config import QUICK, UNOBTRUSIVE
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.jobs import SCRIPT, Event, Job
from poolbot_sandbox.waiting import wait_until
from tests.site.network import DOMAIN

MANAGERS = f"cm.{DOMAIN}, cm2.{DOMAIN}"
NODES = ("wn1", "wn2", "wn3")
_ROUNDS = 8
_DAEMONS = {"Machine": "startd", "Scheduler": "schedd", "Negotiator": "negotiator", "Defrag": "defrag"}
_STARTD = "NUM_CPUS = 4\nMEMORY = 8192\nuse FEATURE : PartitionableSlot\n"
_BEHIND_CCB = "CCB_ADDRESS = $(COLLECTOR_HOST)\nPRIVATE_NETWORK_NAME = behind\nCCB_RECONNECT_TIME = 3"
_OURS = f"CONDOR_HOST = cm.{DOMAIN}\nCOLLECTOR_HOST = {MANAGERS}\nTRUST_DOMAIN = {DOMAIN}\nUID_DOMAIN = {DOMAIN}\n"
_FAR = f"CONDOR_HOST = far.{DOMAIN}\nTRUST_DOMAIN = far.test\nUID_DOMAIN = far.test\n"
_ROLES = {
    "cm": f"""DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR DEFRAG
NEGOTIATOR_SLOT_CONSTRAINT = Machine != "wn2.{DOMAIN}"
PREEMPTION_REQUIREMENTS = False
DEFRAG_UPDATE_INTERVAL = 3
DEFRAG_INTERVAL = 5
DEFRAG_DRAINING_MACHINES_PER_HOUR = 1
DEFRAG_MAX_CONCURRENT_DRAINING = 2
DEFRAG_REQUIREMENTS = PartitionableSlot && Cpus < 0""",
    "cm2": f"""DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR
NEGOTIATOR_SLOT_CONSTRAINT = Machine == "wn2.{DOMAIN}"
PREEMPTION_REQUIREMENTS = TARGET.Urgent =?= True""",
    "ap1": f"DAEMON_LIST = MASTER SCHEDD\nFLOCK_TO = far.{DOMAIN}\nMIN_FLOCK_LEVEL = 1",
    "ap2": "DAEMON_LIST = MASTER SCHEDD",
    "wn1": f"DAEMON_LIST = MASTER STARTD\n{_STARTD}",
    "wn2": f"DAEMON_LIST = MASTER STARTD\n{_STARTD}",
    "wn3": f"DAEMON_LIST = MASTER STARTD\n{_STARTD}{_BEHIND_CCB}",
    "far": f"DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD\n{_STARTD}FLOCK_TO = cm.{DOMAIN}\nMIN_FLOCK_LEVEL = 1",
}


class Hosts:
    def __init__(self, network, release):
        self.release, self._serial = release, count(1)
        self.machines = {name: network.add(name) for name in (*_ROLES, "bot")}
        key = secrets.token_hex(32)
        ask_each(lambda name: self._install(self[name], secrets.token_hex(32) if name == "far" else key), self.machines)
        for name in _ROLES:  # each pool admits the other's daemons
            issuer = "cm" if name == "far" else "far"
            token = self[issuer].run("condor_token_create -identity condor@flock.test")
            self[name].run(f"umask 077; echo {token.strip()} > /etc/condor/tokens.d/flock")
        self["wn3"].rule("add ipproto tcp sport 9618 blackhole")
        managers = ("cm2", "cm", "far")  # in turn, so that most daemons find both collectors up
        for name in managers:
            self.start_condor(name)
            wait_until(self[name].path("/var/log/condor/.collector_address").exists, f"the collector of {name}")
        ask_each(self.start_condor, _ROLES.keys() - managers)

    def __getitem__(self, name):
        return self.machines[name]

    def _install(self, machine, key):
        """What the package does, and what an admin then adds. The bot's host has only the tools."""
        prefix = self.release.prefix
        shutil.copytree(prefix.parent / "etc/condor", machine.path("/etc/condor"))
        machine.path("/etc/condor/config.d/01-package").write_text(f"RELEASE_DIR = {prefix}\n{UNOBTRUSIVE}{QUICK}")
        for program in (*prefix.glob("bin/condor_*"), *prefix.glob("sbin/condor_*")):
            machine.path(f"/usr/local/bin/{program.name}").symlink_to(program)
        machine.power_on()
        machine.run("id condor || useradd --system condor")
        if machine.name in _ROLES:
            config = f"{_FAR if machine.name == 'far' else _OURS}{_ROLES[machine.name]}\n"
            machine.path("/etc/condor/config.d/50-site").write_text(config)
            machine.run(f"""
                useradd --create-home alice; useradd --create-home bob; chmod 755 /home/*
                install -d -o condor /var/log/condor /var/spool/condor /var/lib/condor/execute
                install -d -m 700 /etc/condor/passwords.d /etc/condor/tokens.d
                umask 077; echo -n {key} > /etc/condor/passwords.d/POOL
                condor_token_create -identity condor@{DOMAIN} > /etc/condor/tokens.d/daemons""")

    def start_condor(self, name):
        self[name].run("install -d -o condor /run/condor /run/lock/condor")
        self[name].start("condor_master -f", "/var/log/condor/stderr")

    def configure(self, name, text, file="60-more"):
        self[name].path(f"/etc/condor/config.d/{file}").write_text(f"{text}\n")
        self[name].run("condor_reconfig")

    def reboot(self, name, address=None):
        self[name].cut_power()
        if address:
            self[name].move_to(address)
        self[name].power_on()
        self.start_condor(name)

    def wait_ready(self, startds_since=0):
        def missing(manager):
            listed = self[manager].run(
                f"condor_status -pool {manager} -any -const '{ready}' -af MyType Machine", check=False
            )
            return {f"{kind} {name}.{DOMAIN}" for kind in wanted for name in wanted[kind]} - set(listed.splitlines())

        ready = f'(MyType != "Machine" || DaemonStartTime >= {int(startds_since)})'
        ready += f' && (Machine != "wn3.{DOMAIN}" || regexp("CCBID", MyAddress))'
        wanted = {"Machine": NODES, "Scheduler": ("ap1", "ap2"), "Negotiator": ("cm", "cm2"), "Defrag": ("cm",)}
        wanted["DaemonMaster"] = _ROLES.keys() - {"far"}
        for _ in range(_ROUNDS):
            with suppress(SandboxError):
                wait_until(lambda: not missing("cm") and not missing("cm2"), "both collectors to know the pool", 30)
                return
            # A 23.9 daemon now and then never reports to one of two collectors, until it is started again.
            for kind, host in map(str.split, missing("cm") ^ missing("cm2")):
                name = host.partition(".")[0]
                if daemon := _DAEMONS.get(kind):
                    self[name].run(f"condor_off -daemon {daemon}; sleep 3; condor_on -daemon {daemon}")
                else:
                    self.reboot(name)
        raise AssertionError(f"cm lacks {missing('cm')}, and cm2 {missing('cm2')}.")

    def submit(self, node, *, schedd="ap1", user="alice", cpus=1, lines=""):
        """A job that runs once, on that node, until it is told to finish."""
        machine, name = self[schedd], f"job{next(self._serial)}"
        home = machine.path(f"/home/{user}")
        (home / "job.sh").write_text(SCRIPT)
        (home / "job.sh").chmod(0o755)
        (home / f"{name}.sub").write_text(
            dedent(f"""
            executable = job.sh
            arguments = 3600 {name}
            should_transfer_files = yes
            transfer_output_files = ""
            log = {name}.log
            request_cpus = {cpus}
            request_memory = 128
            request_disk = 1024
            requirements = TARGET.Machine == "{node}.{DOMAIN}" && NumJobStarts == 0
            {lines}
            queue
""")
        )
        answer = machine.run(f"condor_submit -terse {name}.sub", user=user)
        return Job(answer.split()[0], machine.host, home / f"{name}.log")

    def run(self, node, **options):
        job = self.submit(node, **options)
        job.wait_for(Event.STARTED, timeout=120)
        return job

    def finish(self, node, job):
        """It must have had its one run whole."""
        self[node].run(f"echo > $(find /var/lib/condor/execute -name {job.log.stem}.fifo)", timeout=30)
        job.wait_for(Event.FINISHED, timeout=120)
        assert (job.events().count(Event.STARTED), job.evictions()) == (1, 0)

    def knob(self, name, daemon, knob):
        """By HTCondor's own tool, on the daemon's own host."""
        where = '-address "$(condor_status -defrag -af MyAddress)"' if daemon == "defrag" else f"-{daemon}"
        return self[name].run(f"condor_config_val {where} {knob}", check=False).strip().lower()

    def is_closed(self, node):
        return self.knob(node, "startd", "StartJobs") == "false"

    def is_paused(self):
        return self.knob("cm", "defrag", "DEFRAG_MAX_CONCURRENT_DRAINING") == "0"
