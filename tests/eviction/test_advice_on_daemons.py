"""Real startds keep their guards under poolbot's advice, and `why` tells a job of the limit that it broke."""

from poolbot.policy.from_files import reader_of
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.waiting import wait_until
from tests.advice import MEMORY_GUARDS, OVER, all_advice, policy
from tests.history.provoke import ONCE
from tests.policy.test_rule_claims import drain, together
from tests.support import finish_unharmed, words_of

# The startd hears of a job's size within seconds, and it takes this script to outgrow 128 MB.
PROMPT = "STARTER_UPDATE_INTERVAL = 1\nSTARTER_INITIAL_UPDATE_INTERVAL = 1\nPROCD_MAX_SNAPSHOT_INTERVAL = 1"
SWITCH = "StartJobs = True\nSTARTD_ATTRS = StartJobs"  # which one fix puts into START
HOG = """executable = /usr/bin/perl
request_disk = 100M
arguments = "-e 'vec($x, 200 * 1024 * 1024, 8) = 1; sleep 600'"
"""


def stopped(job):
    wait_until(lambda: {Event.EVICTED, Event.HELD} & set(job.events()), "the guard to stop the job")


def run_hog(lab, host, **options):
    return lab.run(host, lines=HOG, requirements=ONCE, **options)[0]


def explained(lab, job):
    admin, question = lab.admin(), f"why {job.id} --schedd {job.schedd}"
    return wait_until(lambda: (reply := admin.ask(question)).data["runs"] and reply, "the run's record")


def test_the_memory_guard_fires_after_each_fix_to_a_startds_policy(lab):
    def scene(guard, fixes):
        host = lab.node(config=f"{PROMPT}\n{guard}\n{SWITCH}")
        pristine = host.config_file.read_text()
        for lines in fixes:
            host.config_file.write_text(pristine)
            host.configure(lines)
            try:
                stopped(job := run_hog(lab, host))
                if "HOLD" in guard:
                    job.wait_for(Event.HELD)
            except Exception as error:
                raise AssertionError(f"After {lines!r}") from error
            lab.pool.run("condor_rm", job.id)  # or the idle ones use up what the negotiator takes from one user

    def for_startd(guard):
        fixes = dict.fromkeys(advice.lines for advice in all_advice(guard))
        return [lines for lines in fixes if "STARTD" in map(reader_of, policy(lines).assignments)]

    fixes = {guard: for_startd(guard) for guard in MEMORY_GUARDS.values()}
    together(*(lambda g=guard, n=n: scene(g, fixes[g][n::2]) for guard in fixes for n in (0, 1)))


def test_the_retirement_that_check_advises_spares_a_job_in_a_drain_and_no_offender(lab):
    guards = [*MEMORY_GUARDS.values(), "use POLICY : LIMIT_JOB_RUNTIMES(5)"]
    *by_memory, by_time = hosts = [lab.node(config=f"{PROMPT}\n{guard}") for guard in guards]
    findings = lab.admin().ask("check").data["findings"]
    (fix,) = {each["fix"] for each in findings if each["rule"].startswith("retirement")}
    by_time.configure(fix)
    stopped(lab.run(by_time, requirements=ONCE)[0])
    lab.pool.remove(hosts.pop())

    findings = lab.admin().ask("check").data["findings"]
    (fix,) = {each["fix"] for each in findings if each["rule"].startswith("retirement")}

    def scene(host):
        host.configure(fix)
        modest = lab.run(host)
        hog = lab.run(host, lines=HOG.replace("'vec", "'sleep 5; vec"), requirements=ONCE)[0]
        drain(lab, host)
        stopped(hog)
        finish_unharmed(modest)

    together(*(lambda host=host: scene(host) for host in by_memory))


def test_a_job_that_broke_a_limit_is_told_its_figures(lab):
    schedd = lab.schedd("SYSTEM_PERIODIC_HOLD = MemoryUsage > RequestMemory\nSHADOW_QUEUE_UPDATE_INTERVAL = 1")
    ways = {
        "node-limit": (f"PREEMPT = {OVER}", None),
        "want-hold": (MEMORY_GUARDS["template"], None),
        "system-policy": ("", schedd),
    }
    jobs = {
        cause: run_hog(lab, lab.node(config=f"{PROMPT}\n{guard}"), schedd=ap) for cause, (guard, ap) in ways.items()
    }
    for cause, job in jobs.items():
        stopped(job)
        reply = explained(lab, job)
        (run,) = reply.data["runs"]
        assert "MB of 128 MB" in reply.answer
        assert (run["cause"], run["fixes"], run["limit"]["allowed"]) == (cause, [], 128)
        assert run["limit"]["used"] > 128
        assert "Ask for more with request_memory" in words_of(reply)
        assert "Nothing was wrong" not in words_of(reply)


def test_a_job_that_preempt_evicts_for_no_limit_is_cleared_and_preempt_is_kept(lab):
    host = lab.node(config=f"PREEMPT = ({OVER}) || TARGET.Kick =?= True")
    stopped(job := lab.run(host, lines="+Kick = True", requirements=ONCE)[0])
    reply = explained(lab, job)
    assert [(run["cause"], run["fixes"]) for run in reply.data["runs"]] == [("preempt-expression", [])]
    assert all(words in words_of(reply) for words in ("Nothing was wrong with the job", "keep the others"))
