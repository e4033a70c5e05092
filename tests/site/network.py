"""Test hosts, each with a network, a name, processes and files of its own, on one switch that leads nowhere else."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.site.slow_link import slow_link

DOMAIN, SUBNET = "site.test", "198.51.100"  # both are reserved, for tests and examples
_PRIVATE = ("etc", "opt", "home", "tmp", "usr/local/bin", "var/lib", "var/log", "var/spool")


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


def why_no_namespaces():
    """Empty if they can be made."""
    name = f"poolbot-{secrets.token_hex(3)}"
    try:
        ip("netns", "add", name)
        ip("netns", "delete", name)
        subprocess.run(["unshare", "--mount", "--uts", "--pid", "--fork", "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        return f"making namespaces needs root and iproute2 ({error})"
    return ""


def inside(namespace, work):
    """Sockets that `work` opens belong to that namespace for good."""

    def enter():
        with Path("/run/netns", namespace).open() as file:
            os.setns(file, os.CLONE_NEWNET)
        return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter).result()


class Network:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.machines = folder, stack, {}
        self.switch = self.namespace("switch")
        ip("-n", self.switch, "link", "add", "name", "bridge0", "up", "type", "bridge")

    def namespace(self, name):
        name = f"poolbot-{secrets.token_hex(3)}-{name}"
        ip("netns", "add", name)
        self.stack.callback(ip, "netns", "delete", name)
        ip("-n", name, "link", "set", "lo", "up")
        return name

    def add(self, name):
        self.machines[name] = machine = Machine(self, name, f"{SUBNET}.{len(self.machines) + 10}")
        self.stack.callback(machine.cut_power)
        self.publish_names()
        return machine

    def publish_names(self):
        names = "".join(f"{each.address} {each.host} {each.name}\n" for each in self.machines.values())
        for each in self.machines.values():
            each.path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{names}")


class Machine:
    def __init__(self, network, name, address):
        self.network, self.name, self.address, self.host = network, name, address, f"{name}.{DOMAIN}"
        self.namespace, self._root, self._init = network.namespace(name), network.folder / name, None
        self.environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        self._lock = threading.Lock()
        ip(
            "-n",
            network.switch,
            "link",
            "add",
            "name",
            name,
            "type",
            "veth",
            "peer",
            "name",
            "eth0",
            "netns",
            self.namespace,
        )
        ip("-n", network.switch, "link", "set", name, "master", "bridge0", "up")
        ip("-n", self.namespace, "address", "add", f"{address}/24", "dev", "eth0")
        ip("-n", self.namespace, "link", "set", "eth0", "up")
        self._root.mkdir()
        subprocess.run(["cp", "--archive", "/etc", self._root], check=True)
        shutil.rmtree(self.path("/etc/condor"), ignore_errors=True)
        self.path("/etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
        for folder in _PRIVATE:
            self.path(folder).mkdir(parents=True, exist_ok=True)
        self.path("/tmp").chmod(0o1777)

    def path(self, inside_path):
        return self._root / str(inside_path).lstrip("/")

    def power_on(self):
        """Its first process waits on a pipe from ours, so nothing on it outlives the test."""
        python = Path(sys.base_prefix).resolve()
        closed = [each for each in reversed(python.parents) if not each.stat().st_mode & 1]
        script = [
            f"hostname {self.host}; mount -t tmpfs -o mode=755 run /run; mkdir -m 1777 /run/lock; mkdir /run/python",
            f"mount --bind {python} /run/python",
            *(f"mount --bind {self.path(folder)} /{folder}" for folder in _PRIVATE),
            *(f"mount -t tmpfs -o mode=755 open {each}" for each in closed[:1]),  # so that any user can run Python
            f"mkdir -p {python}; mount --bind /run/python {python}",
            "cd /; echo up; set +e; read",
        ]
        unshare = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = ["nsenter", f"--net=/run/netns/{self.namespace}", *unshare, "bash", "-ec", "\n".join(script)]
        self._init = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment)
        assert self._init.stdout.readline() == b"up\n"

    def cut_power(self):
        with self._lock:
            if self._init:
                self._init.communicate(b"\n")
                self._init = None

    def _entering(self, script):
        kinds = {"mount": "mnt", "uts": "uts", "net": "net", "pid": "pid_for_children"}
        return [
            "nsenter",
            *(f"--{kind}=/proc/{self._init.pid}/ns/{file}" for kind, file in kinds.items()),
            "bash",
            "-ec",
            script,
        ]

    def run(self, script, *, user="", check=True, timeout=240):
        """As root, unless a user is named."""
        script = f"runuser -u {user} -- bash -ec {shlex.quote(f'cd; {script}')}" if user else script
        done = subprocess.run(
            self._entering(script),
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
            umask=0o022,
        )
        assert not (check and done.returncode), f"{self.name}: {script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, command, log):
        """In the background. Returns its process id there."""
        return int(self.run(f"setsid {command} >>{log} 2>&1 </dev/null & echo $!"))

    def rule(self, text):
        ip("-n", self.namespace, "rule", *text.split())

    def move_to(self, address):
        ip("-n", self.namespace, "address", "flush", "dev", "eth0")
        ip("-n", self.namespace, "address", "add", f"{address}/24", "dev", "eth0")
        self.address = address
        self.network.publish_names()

    @contextmanager
    def unplugged(self):
        ip("-n", self.network.switch, "link", "set", self.name, "nomaster")
        try:
            yield
        finally:
            ip("-n", self.network.switch, "link", "set", self.name, "master", "bridge0")

    @contextmanager
    def slowed(self, delay, loss):
        """`delay` is for the round trip, and `loss` for each way."""
        switch = self.network.switch
        ip("-n", switch, "link", "add", "name", "relay", "up", "type", "veth", "peer", "name", "relayed")
        ip("-n", switch, "link", "set", "relayed", "master", "bridge0", "up")
        try:
            with self.unplugged(), slow_link(lambda work: inside(switch, work), (self.name, "relay"), delay / 2, loss):
                yield
        finally:
            ip("-n", switch, "link", "delete", "relay")
