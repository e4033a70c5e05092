"""The demo, as a new user gets it."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from poolbot_sandbox.keeper import family
from poolbot_sandbox.waiting import wait_until
from tests.generated import ROOT

pytestmark = pytest.mark.slow


def test_demo_check_passes_from_a_wheel_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    install = ["install", "--quiet", "--no-deps", "--no-index", "--target", tmp_path / "site", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [tmp_path / "site/bin/poolbot", "demo", "--check"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr + done.stdout
    assert "destroyed 4 of 4" in done.stdout


def test_ctrl_c_leaves_nothing_behind():
    with subprocess.Popen(
        [sys.executable, "-m", "poolbot_commands", "demo"], stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            said = ""
            while "Ctrl-C" not in said:
                said += (line := demo.stderr.readline())
                assert line, said
            config = Path(re.search(r"POOLBOT_CONFIG=(\S+)", said)[1])
            started = family(demo.pid)
            assert len(started) > 20
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    wait_until(lambda: not any(Path(f"/proc/{pid}/cwd").exists() for pid in started), "its processes to end", 10)
    assert not config.exists()
