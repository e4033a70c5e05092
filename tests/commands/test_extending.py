"""A verb, a rule, a cause or a runbook is one new file. Each is added here to a copy of the source."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.generated import ROOT

pytestmark = pytest.mark.slow

VERB = '''
"""Say hello"""

from poolbot.access.people import Role
from poolbot.reply import Reply
from poolbot_commands.verb import verb

@verb(Role.VIEWER)
def hello(call):
    return Reply("Hello.")
'''
RULE = '''
"""Claims last for ever.

Why it hurts: Nobody else gets a turn.

Example: A worklife of -1.

Fix: Set one.
"""

SEVERITY = "info"
READS = {"STARTD": ["CLAIM_WORKLIFE"]}

def check(policy):
    for startd in policy.of("STARTD"):
        if startd.knobs.number("CLAIM_WORKLIFE") == -1:
            yield startd.finding("Claims last for ever.", "CLAIM_WORKLIFE")
'''
CAUSE = '''
"""The node went to sleep."""

from poolbot.history.diagnosis import Diagnosis

ORDER, BLAME = 50, "pool"

def detect(case):
    return Diagnosis("proven", "its node's sleep", []) if case.run.code == 1016 else None
'''
COUNT_A_STORED_RUN = """
import json
from poolbot.history.run import Run
from poolbot.ads.job_id import JobId
from poolbot.history.recorder import diagnose_stored
from poolbot.site import Site
from poolbot.settings import Settings
from poolbot.history.runs_table import Selection

with Site(Settings(), lambda _: None) as site:
    site.history.runs.add([Run(JobId(1, 0, "ap"), 1, "slot1@wn1", "someone", 100, 200, 1, 1016)])
    diagnose_stored(site.history)
    print(json.dumps(list(site.history.runs.totals(Selection(0, 300), "cause"))))
"""


@pytest.fixture
def python(tmp_path):
    for package in ("bot/poolbot", "commands/poolbot_commands"):
        shutil.copytree(ROOT / package, tmp_path / package.partition("/")[2])

    def run(*arguments):
        environment = os.environ | {"POOLBOT_STATE_DIR": str(tmp_path / "state")}
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("path", "text", "command", "expected"),
    [
        ("poolbot_commands/verbs/hello.py", VERB, "hello", "Hello."),
        ("poolbot/policy/rules/endless_claims.py", RULE, "check node.conf", "Claims last for ever."),
        ("poolbot/runbooks/shipped/nap.toml", 'description = "Nap"\n[[steps]]\nask = "Up?"', "runbook list", "Nap"),
    ],
    ids=["verb", "rule", "runbook"],
)
def test_one_file_is_enough(python, tmp_path, path, text, command, expected):
    (tmp_path / path).write_text(text.lstrip())
    (tmp_path / "node.conf").write_text("CLAIM_WORKLIFE = -1")
    assert expected in str(python("-m", "poolbot_commands", "--json", *command.split()))


def test_a_new_cause_also_applies_to_runs_that_were_stored_before_it(python, tmp_path):
    assert python("-c", COUNT_A_STORED_RUN) == ["other"]
    (tmp_path / "poolbot/history/causes/asleep.py").write_text(CAUSE.lstrip())
    assert python("-c", COUNT_A_STORED_RUN) == ["asleep"]
