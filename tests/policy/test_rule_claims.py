"""What the rules of `check` say that daemons do, seen on real ones. The scenes run side by side."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from signal import SIGHUP, SIGTERM

import pytest

from poolbot.policy.rules import rules
from poolbot_sandbox.errors import SandboxError
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import make_worst
from poolbot_sandbox.waiting import wait_until
from tests.generated import ROOT
from tests.history.provoke import BOOST, KICK, ONCE
from tests.waits import (
    LOG_PASSES,
    await_age,
    await_clock,
    await_rounds,
    defrag_cycles,
    negotiations,
    schedd_passes,
    startd_polls,
)

# A function in this file, or FOLDER/FILE::TEST.
SHOWN_BY = {
    "busy-slots-ranked-first": "jobs/test_why_cases::test_jobs_are_preempted_while_cores_stand_free",
    "clause-is-undefined": "priority_preemption",
    "config-does-not-load": "broken_config",
    "cordon-ignored": "ignored_switch",
    "defrag-fatal-value": "defrag_exits",
    "defrag-ignores-retirement": "defrag_drains",
    "defrag-never-drains": "defrag_drains",
    "defrag-not-settable": "remote_settings",
    "defrag-schedule-ignored": "defrag_drains",
    "defrag-whole-unbracketed": "defrag_drains",
    "defrag-whole-unreachable": "defrag_drains",
    "dropin-out-of-date": "doctor/test_doctor::test_an_old_cordon_is_forgotten_at_a_restart_and_is_named",
    "endless-retries": "periodic_rules",
    "eviction-becomes-removal": "drain/test_evict::test_predicted_fates_equal_the_real_ones",
    "expression-does-not-parse": "broken_expressions",
    "expression-never-read": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "guard-waits-for-retirement": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "knob-misspelt": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "limit-loops": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "setting-undone": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "start-never-true": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "string-in-arithmetic": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "switch-can-crash": "policy/test_startd_claims::test_a_late_claim_crashes_an_old_startd",
    "macro-unbracketed": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "keyboard-not-connected": "policy/test_startd_claims::test_a_startd_reads_what_the_rules_say",
    "free-slots-may-not-match": "jobs/test_why_cases::test_free_slots_that_do_not_match_are_told_apart",
    "held-jobs-vanish": "periodic_rules",
    "job-attribute-through-my": "jobs/test_why_cases::test_retirement_time_is_ignored",
    "knob-on-wrong-role": "retirement",
    "limit-counts-lost-time": "periodic_rules",
    "line-broken-by-mail": "broken_config",
    "no-time-to-vacate": "vacating",
    "preempt-evicts": "vacating",
    "preempt-false-is-not-enough": "jobs/test_why_cases::test_jobs_are_preempted_although_preempt_is_false",
    "preemption-cannot-happen": "priority_preemption",
    "preemption-without-retirement": "priority_preemption",
    "rank-preempts": "rank_preemption",
    "retirement-time-zero": "jobs/test_why_cases::test_a_graceful_drain_destroys_jobs",
    "retirement-too-short": "retirement",
    "retirement-within-vacate-time": "retirement",
    "runtime-override": "defrag/test_overrides::test_a_restart_loses_no_pause_and_overrules_nobody",
    "settable-attrs-ignored": "remote_settings",
    "settable-attrs-too-wide": "remote_settings",
    "several-defrags": "two_defrags",
    "slow-negotiator": "priority_preemption",
    "stops-healthy-jobs": "periodic_rules",
    # Only its claim about codes. The others repeat release notes.
    "version-has-known-fault": "policy/test_check::test_an_old_startd_is_noted_for_giving_one_code_to_every_eviction",
    "wrong-unit": "periodic_rules",
}

PATIENT = "MaxJobRetirementTime = 86400"


def test_every_rule_is_accounted_for():
    assert sorted(SHOWN_BY) == sorted(rules())
    for where in SHOWN_BY.values():
        file, _, name = where.rpartition("::")
        if file:
            assert f"def {name}(" in (ROOT / f"tests/{file}.py").read_text(encoding="utf-8")
        else:
            assert name in [scene.__name__ for scene in (*ON_ONE_POOL, *ON_THEIR_OWN)]


def test_what_a_file_puts_into_every_job_is_reported_if_an_eviction_then_loses_the_job(lab, tmp_path):
    evicted, admin = "JobStatus == 1 && NumJobStarts > 0", lab.admin()
    transform = "JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a "
    configs = {
        f"PeriodicRemove = {evicted}\nSUBMIT_ATTRS = $(SUBMIT_ATTRS) PeriodicRemove": True,
        f"{transform}@=end\nSET PeriodicRemove {evicted}\n@end": True,
        "APPEND_REQUIREMENTS = NumJobStarts == 0": True,
        f"PeriodicRemove = {evicted}": False,
    }

    def lost(config):
        host = lab.node()
        (job,) = lab.run(host, schedd=lab.schedd(config))
        drain(lab, host)
        job.wait_for(Event.EVICTED)
        if "PeriodicRemove" in config and configs[config]:
            job.wait_for(Event.ABORTED)
        lab.pool.run("condor_drain", "-cancel", f"slot1@{host.machine}")
        if not configs[config]:
            job.wait_for(Event.STARTED, 2)
        await_rounds(negotiations(lab.pool, 3))
        return job.events().count(Event.STARTED) == 1

    def reported(config):
        (tmp_path / "site.conf").write_text(config)
        findings = admin.ask(f"check {tmp_path}/site.conf").data["findings"]
        return "eviction-becomes-removal" in [finding["rule"] for finding in findings]

    assert together(*(lambda c=c: lost(c) for c in configs)) == list(map(reported, configs)) == list(configs.values())


def test_daemons_do_what_the_rules_say(lab, own_lab):
    together(*(lambda s=s: s(lab) for s in ON_ONE_POOL), *(lambda s=s: s(own_lab) for s in ON_THEIR_OWN))


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        futures = [threads.submit(call) for call in calls]
    if failures := [future.exception() for future in futures if future.exception()]:
        raise BaseExceptionGroup("Some scenes went otherwise", failures)
    return [future.result() for future in futures]


def undisturbed(job, *rounds):
    await_rounds(*rounds)
    assert not {Event.EVICTED, Event.HELD, Event.ABORTED} & set(job.events()), job


def drain(lab, host):
    lab.pool.run("condor_drain", "-graceful", f"slot1@{host.machine}")


def exits(host, daemon, config):
    pid = host.pid(daemon)
    host.config_file.write_text(f"{host.config_file.read_text()}\n{config}\n")
    host.signal(daemon, SIGHUP)
    wait_until(lambda: host.daemons().get(daemon) != pid, f"{daemon} to exit on {config}", 20)


def broken_config(lab):
    for text in ("PREEMPT False", "START = Cpus > 0 &&\n(Memory > 0)"):
        with pytest.raises(SandboxError, match=r"(?i)configuration error"):
            lab.node(config=text)


def broken_expressions(lab):
    host, broken = lab.node(), "PREEMPT = True || $(ActivationTimer) > 3600"
    if lab.pool.release.version.startswith("23."):
        exits(host, "startd", broken)
    else:
        host.configure(broken)
        undisturbed(lab.run(host)[0], startd_polls(host, 6))
    schedd = lab.schedd(f"SYSTEM_PERIODIC_REMOVE = True || time() - QDate > 2 * $(DAY)\n{LOG_PASSES}")
    undisturbed(lab.pool.submit(schedd=schedd, requirements="False")[0], schedd_passes(schedd, 3))
    assert "schedd" in schedd.daemons()


def ignored_switch(lab):
    host = lab.node("cordon", after="StartJobs = False\nSTART = True")
    assert lab.slots(host, "StartJobs") == ["false"]
    lab.run(host)


def retirement(lab):
    schedd = lab.schedd(PATIENT)

    def drained(config, age=0, **options):
        host = lab.node(config=config)
        (job,) = lab.run(host, requirements=ONCE, **options)
        await_age(age, job)
        drain(lab, host)
        return host, job

    def evicted(config, timeout=60, **options):
        _, job = drained(config, **options)
        job.wait_for(Event.EVICTED, timeout=timeout)

    def spared(config):
        host, job = drained(config)
        undisturbed(job, startd_polls(host, 6))

    together(
        lambda: evicted("", schedd=schedd),
        lambda: evicted("MaxJobRetirementTime = 600"),
        lambda: evicted("MaxJobRetirementTime = 35\nMachineMaxVacateTime = 1", age=35, timeout=25),
        lambda: spared("MaxJobRetirementTime = 700"),
        lambda: spared(f"SLOT_TYPE_1_{PATIENT}"),
    )


def vacating(lab):
    def soft_kill(config, by_drain=False):
        host = lab.node(config=f"PREEMPT = {KICK}\n{config}")
        (job,) = lab.run(host, requirements=ONCE, lines=f"+Kick = {not by_drain}")
        if by_drain:
            drain(lab, host)
        job.wait_for(Event.EVICTED)
        return "Preempting/Vacating" in host.log("StartLog")

    assert together(
        lambda: soft_kill(""),
        lambda: soft_kill("WANT_VACATE = False"),
        lambda: soft_kill("WANT_VACATE = False", by_drain=True),
    ) == [True, False, True]


def rank_preemption(lab):
    host = lab.node(config=f"{BOOST}\nPREEMPT = False", cpus=1, static=True)
    (victim,) = lab.run(host, user="ordinary", requirements=ONCE)
    lab.run(host, user="preferred", lines="+Boost = 1")
    victim.wait_for(Event.EVICTED)


def periodic_rules(lab):
    host = lab.node(cpus=4)
    schedd = lab.schedd("""
        SYSTEM_PERIODIC_HOLD = Case == "loop" && JobStatus == 2 && time() - EnteredCurrentStatus > 1
        SYSTEM_PERIODIC_RELEASE = Case == "loop"
        SYSTEM_PERIODIC_REMOVE_NAMES = Held Lost Number
        SYSTEM_PERIODIC_REMOVE_Held = Case == "held" && JobStatus == 5 && time() - EnteredCurrentStatus > 2
        SYSTEM_PERIODIC_REMOVE_Lost = Case == "lost" && NumShadowStarts > 1 && RemoteWallClockTime > 8 && \\
            time() - JobCurrentStartDate < 8
        SYSTEM_PERIODIC_REMOVE_Number = Case == "number" && (time() - QDate > Limit is undefined ? 86400 : Limit)
    """)
    loop, held, lost, number = (
        lab.pool.submit(node=host.name, schedd=schedd, lines=f'+Case = "{case}"\nhold = {case == "held"}')[0]
        for case in ("loop", "held", "lost", "number")
    )
    lost.wait_for(Event.STARTED)
    await_age(9, lost)
    lab.pool.run("condor_vacate_job", lost.id, host=schedd)
    for job in (held, lost, number):
        job.wait_for(Event.ABORTED)
    loop.wait_for(Event.RELEASED, count=3)
    usage = lab.pool.run("condor_q", loop.id, "-af:r", "MemoryUsage", host=schedd)
    assert re.search(r"ResidentSetSize \+ 1023\s*\) / 1024", usage)  # so the one is in KiB, and the other in MiB


def remote_settings(lab):
    def accepted(config):
        host = lab.node(config=config)
        address = ("-address", lab.slots(host, "MyAddress")[0], "-startd")
        return "Successfully" in lab.pool.run("condor_config_val", *address, "-rset", "SITE_LOG = x", check=False)

    runtime = "ENABLE_RUNTIME_CONFIG = True\n"
    assert together(
        lambda: accepted("STARTD.SETTABLE_ATTRS_ADMINISTRATOR = SITE_LOG"),
        lambda: accepted(f"{runtime}STARTD_SETTABLE_ATTRS_ADMINISTRATOR = SITE_LOG\nSETTABLE_ATTRS = SITE_LOG"),
        lambda: accepted(f"{runtime}STARTD.SETTABLE_ATTRS_ADMINISTRATOR = SITE_LOG"),
        lambda: accepted(f"{runtime}STARTD.SETTABLE_ATTRS_WRITE = SITE_*"),
    ) == [False, False, True, True]


def priority_preemption(own_lab):
    better = "MY.RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2"
    lab = own_lab(manager_config=f"Grace = 1\nPREEMPTION_REQUIREMENTS = {better} && time() - JobStart > Grace")
    manager = lab.pool.manager

    def contest(host):
        (victim,) = lab.run(host, user="loser", requirements=ONCE)
        make_worst(lab.pool, "loser")
        return victim, lab.pool.submit(node=host.name, user="winner")[0]

    bare, retiring = together(*(lambda c=c: lab.node(config=c, cpus=1, static=True) for c in ("", PATIENT)))
    (victim, winner), (protected, _) = together(lambda: contest(bare), lambda: contest(retiring))
    undisturbed(victim, negotiations(lab.pool, 3))  # Grace is a macro, and no attribute
    manager.configure(f"PREEMPTION_REQUIREMENTS = {better}\nNEGOTIATOR_CONSIDER_PREEMPTION = False")
    undisturbed(victim, negotiations(lab.pool, 3))
    ripe = int(time.time()) + 20
    manager.configure(f"""
        PREEMPTION_REQUIREMENTS = {better} && time() > {ripe}
        NEGOTIATOR_CONSIDER_PREEMPTION = True
        NEGOTIATOR_INTERVAL = 3600
    """)
    await_clock(ripe)
    undisturbed(victim, startd_polls(bare, 6))  # no negotiation cycle is due
    manager.configure("NEGOTIATOR_INTERVAL = 2\nMASTER_BACKOFF_CEILING = 1")
    manager.signal("negotiator", SIGTERM)  # the master restarts it; a reconfig would leave the next cycle an hour away
    victim.wait_for(Event.EVICTED)

    winner.wait_for(Event.STARTED)
    manager.configure("PREEMPTION_REQUIREMENTS =")
    lab.pool.submit(node=bare.name, user="best")
    lab.pool.run("condor_userprio", "-setfactor", "best@pool.test", "1")
    winner.wait_for(Event.EVICTED)
    assert (lab.slots(retiring, "Activity"), Event.EVICTED in protected.events()) == (["Busy"], False)
    exits(manager, "negotiator", "PREEMPTION_REQUIREMENTS = $(ActivationTimer) > 3600")


def is_draining(lab, host):
    return "true" in lab.slots(host, "Draining")


def defrag_drains(own_lab):
    lab = own_lab(defrag=True, manager_config="DEFRAG_INTERVAL = 1\nDEFRAG_MAX_WHOLE_MACHINES = 1")
    manager, host = lab.pool.manager, lab.node(config=PATIENT, cpus=16)
    (job,) = lab.run(host, cpus=12, requirements=ONCE)
    wait_until(lambda: lab.slots(host, "Cpus") == ["4", "12"], "the collector")

    def drains_nothing(config, cycles=6):
        manager.configure(config)
        await_rounds(defrag_cycles(lab.pool, cycles), startd_polls(host, 6))  # the polls, for a drain to be advertised
        assert not is_draining(lab, host), config

    drains_nothing("")
    drains_nothing("DEFRAG_DRAINING_MACHINES_PER_HOUR = 3600\nDEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8 || Cpus == 16")
    drains_nothing("DEFRAG_INTERVAL = 7200\nDEFRAG_WHOLE_MACHINE_EXPR = (Cpus >= 8 || Cpus == 16)", cycles=0)
    assert "0/interval + 0/hour + 0/day" in manager.log("DefragLog").rpartition("Got SIGHUP")[2]
    manager.configure("DEFRAG_INTERVAL = 1\nDEFRAG_SCHEDULE = fast")
    wait_until(lambda: is_draining(lab, host), "a drain, now that the expression has brackets")
    undisturbed(job, defrag_cycles(lab.pool, 6), startd_polls(host, 6))

    manager.configure("DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 1")
    wait_until(lambda: not is_draining(lab, host), "the drain of a whole node to be cancelled")
    manager.configure("DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 1 && Offline =?= True\nDEFRAG_DRAINING_SCHEDULE = fast")
    job.wait_for(Event.EVICTED)


def two_defrags(own_lab):
    lab = own_lab(
        defrag=True,
        manager_config="""
            DEFRAG2 = $(DEFRAG)
            DEFRAG2_ARGS = -local-name DEFRAG2
            DEFRAG2.DEFRAG_LOG = $(LOG)/Defrag2Log
            DEFRAG2.DEFRAG_NAME = second
            DEFRAG2.DEFRAG_STATE_FILE = $(LOCK)/second_state
            DEFRAG2.DEFRAG_RANK = Cpus
            DEFRAG_RANK = -Cpus
            DAEMON_LIST = $(DAEMON_LIST) DEFRAG2
            DC_DAEMON_LIST = + DEFRAG2
        """,
    )
    hosts = lab.nodes(2, config=PATIENT)
    together(*(lambda n=n: lab.run(hosts[n], cpus=n + 1) for n in (0, 1)))
    wait_until(lambda: [lab.slots(host, "Cpus")[0] for host in hosts] == ["3", "2"], "the collector")
    lab.pool.manager.configure("DEFRAG_DRAINING_MACHINES_PER_HOUR = 1200\nDEFRAG_MAX_CONCURRENT_DRAINING = 1")
    wait_until(lambda: all(is_draining(lab, host) for host in hosts), "two drains under a cap of one", 20)


def defrag_exits(own_lab):
    pool = own_lab(defrag=True, manager_config="MASTER_BACKOFF_CEILING = 1\nDEFRAG_INTERVAL = 1").pool
    manager = pool.manager
    sound = manager.config_file.read_text()
    for config in (
        "DEFRAG_MAX_CONCURRENT_DRAINING = -2",
        "DEFRAG_DRAINING_MACHINES_PER_HOUR = -1",
        "DEFRAG_DRAINING_SCHEDULE = peaceful",
        "DEFRAG_WHOLE_MACHINE_EXPR =",
        "DEFRAG_REQUIREMENTS = Cpus &&",
    ):
        exits(manager, "defrag", config)
        manager.config_file.write_text(sound)
        await_rounds(defrag_cycles(pool, 1))  # only a restarted daemon with a sound config gets that far
        restarted = manager.pid("defrag")
        await_rounds(defrag_cycles(pool, 1))
        assert manager.pid("defrag") == restarted


ON_ONE_POOL = (
    broken_config,
    broken_expressions,
    ignored_switch,
    retirement,
    vacating,
    rank_preemption,
    periodic_rules,
    remote_settings,
)
ON_THEIR_OWN = (priority_preemption, defrag_drains, two_defrags, defrag_exits)
