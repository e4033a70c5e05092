"""The recorder against a schedd in memory, for what real daemons are too slow or too well-behaved to show."""

import json
from dataclasses import replace
from itertools import islice, takewhile

import pytest

from poolbot.ads.job_id import JobId
from poolbot.ads.node import Node
from poolbot.classads.expr import Ad, expression, holds
from poolbot.condor_config.knobs import Knobs
from poolbot.history import daemons, schedds
from poolbot.history.evidence import Evidence
from poolbot.history.node_records import plain_values
from poolbot.reply.errors import HistoryOff
from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot_commands.grammar import Grammar
from tests.fake.clock import SetClock
from tests.support import Person, words_of

START = 1_800_000_000


class Schedd:
    """Stands in for the pool. Its files are oldest first."""

    def __init__(self):
        self.files, self.queue, self.scans = {"runs": [], "jobs": []}, [], []
        self.now, self.started, self.cap = START, 1, None

    def ads(self, kind, *_):
        return [Ad.of(Name="ap", MyAddress="<ap>", DaemonStartTime=self.started)] if kind == "Schedd" else []

    def knobs(self, *_):
        return Knobs({})

    def factory(self, *_):
        return None

    def job(self, schedd, cluster, proc):
        return next(iter(self.jobs(schedd, f"ClusterId == {cluster} && ProcId == {proc}")), None)

    def job_groups(self, *_):
        return []

    def daemons(self, _):
        return []

    def jobs(self, _, constraint, *__):
        return [ad for ad in self.queue if holds(constraint, ad)]

    def history(self, _, kind, constraint, __, *, limit, until=""):
        if kind not in self.files:
            raise HistoryOff("No such history.")
        self.scans.append(until)
        read = takewhile(lambda ad: not holds(until, ad), self.files[kind][::-1][: self.cap])
        return list(islice((ad for ad in read if holds(constraint, ad)), limit))

    def close(self):
        pass

    def evict(self, clusters, **more):
        run = {"EpochWriteDate": self.now, "VacateReasonCode": 1022, "RemoteHost": "slot1@wn1"}
        self.files["runs"] += [job(cluster, **run | more) for cluster in clusters]


def job(cluster, **more):
    identity = Ad.of(ClusterId=cluster, ProcId=0, GlobalJobId=f"ap#{cluster}.0#{START - 900}", QDate=START - 900)
    state = {"JobStatus": 4, "EnteredCurrentStatus": START, "NumShadowStarts": 1, "JobCurrentStartDate": START - 600}
    return identity.updated(state | more)


@pytest.fixture
def schedd():
    return Schedd()


@pytest.fixture
def site(schedd, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLBOT_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setattr(schedds, "GLANCE", 3)
    monkeypatch.setattr(schedds, "PAGE", 5)
    monkeypatch.setattr(schedds, "SLIM_PAGES", 3)  # so that a tenth of a page is still several records
    monkeypatch.setattr(schedds, "MOST_PAGES", 8)
    with Site(load_settings(None), Grammar, SetClock(lambda: schedd.now)) as opened:
        opened.pool = schedd
        yield opened


def totals(site, wait=10):
    """The count, and the gaps other than the time before the first record."""
    site.pool.now += wait
    data = Person(site).ask("evictions").data
    return data["total"], [gap["why"] for gap in data["gaps"] if gap["end"] > START]


def test_pages_lose_nothing_when_records_share_a_second(site, schedd):
    schedd.evict([1])
    assert totals(site, 0) == (1, [])
    schedd.evict(range(2, 31))
    schedd.files["jobs"] += [job(cluster, EnteredCurrentStatus=cluster % 3 * START // 2) for cluster in range(1, 31)]
    assert totals(site) == totals(site) == (30, [])
    assert all(site.history.runs.endings(JobId(cluster)) for cluster in range(1, 31))


@pytest.mark.parametrize(("cap", "stored"), [(None, 41), (12, 13)])
def test_what_pages_or_an_old_schedd_cannot_reach_is_a_gap(site, schedd, cap, stored):
    schedd.evict([100])
    totals(site)
    schedd.cap = cap
    for cluster in range(1, 61):
        schedd.now += 1
        schedd.evict([cluster])
    total, (gap,) = totals(site)
    assert (total, "grew too long" in gap) == (stored, True)


def test_a_mistyped_id_costs_no_scan_of_a_capped_history(site, schedd):
    schedd.cap, schedd.files["jobs"] = 12, [job(cluster) for cluster in range(1, 31)]
    totals(site)
    schedd.scans.clear()
    assert Person(site).ask("why 20.7").failure == "not-found"
    assert all(schedd.scans)


def test_an_outage_after_an_empty_history_is_a_gap(site, schedd):
    totals(site, 0)
    schedd.now += 3600
    schedd.evict([1])
    assert totals(site) == (1, [schedds.NO_FURTHER])


def test_runs_are_recorded_without_a_job_history(site, schedd):
    del schedd.files["jobs"]
    schedd.evict([1])
    assert totals(site) == (1, [])


@pytest.mark.parametrize("value", [1e300, -(2**63), float("nan"), float("inf"), "text", [1], expression("1/0")])
def test_no_value_in_an_ad_stops_the_rest(site, schedd, value):
    names = ("NumShadowStarts", "JobCurrentStartDate", "RequestCpus", "GlobalJobId", "JobLastCheckpointTime", "ToE")
    for cluster, name in enumerate(names, 1):
        schedd.evict([cluster], **{name: value})
        schedd.files["jobs"].append(job(cluster, **{name: value}))
    assert totals(site) == (len(names), [])
    for cluster in range(1, len(names) + 1):
        assert len(Person(site).ask(f"why {cluster}.0").data["runs"]) == 1


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize(
    ("status", "starts", "never"), [(4, 1, True), (2, 1, True), (1, 0, False), (4, 2, False), (1, 1, False)]
)
def test_a_run_without_a_record_is_not_never(site, schedd, recorded, status, starts, never):
    (schedd.files["jobs"] if status == 4 else schedd.queue).append(job(1, JobStatus=status, NumShadowStarts=starts))
    if recorded:
        totals(site)
    assert ("never interrupted" in Person(site).ask("why 1.0").answer) == never


def test_a_cluster_owns_up_to_runs_without_a_record(site, schedd):
    schedd.queue += [job(1, JobStatus=1), job(1, JobStatus=2, ProcId=1)]
    assert "1 job had runs" in words_of(Person(site).ask("why 1"))


def test_an_id_given_out_again_means_the_new_job(site, schedd):
    schedd.files["jobs"].append(job(1))
    totals(site, 1000)
    schedd.started = schedd.now
    schedd.queue.append(job(1, JobStatus=2, GlobalJobId=f"ap#1.0#{schedd.now}"))
    assert Person(site).ask("why 1.0").data["fate"] == "running"


def test_runs_not_yet_diagnosed_are_not_no_evictions(site, schedd):
    schedd.evict([1])
    schedds.record_schedds(site.history)
    assert "still working out" in schedds.recorded_gaps(site.history, START - 1, START)[-1].why


def test_the_slower_of_two_processes_undoes_nothing(site, schedd):
    schedd.evict([1])
    schedds.record_schedds(site.history)
    (source,), (stored,) = site.history.sources.all(), site.history.runs.of_job(JobId(1))
    assert schedds.put_source(site.history, replace(source, polled=0, runs_cursor=0)) == source
    first = Evidence(looked=START + 0.1234567, by_draining=True)
    site.history.runs.put_evidence(stored.id, first, 0)
    site.history.runs.put_evidence(stored.id, Evidence(looked=START + 1, unreachable="Gone."), 0)
    assert site.history.runs.of_job(JobId(1))[0].evidence == first
    site.history.runs.put_evidence(stored.id, first, None, after=first.looked)
    assert site.history.runs.of_job(JobId(1))[0].look_again is None


def test_no_defrag_daemon_now_rules_out_only_recent_drains(site):
    unwatched = site.history.observations.defrag_unwatched
    assert unwatched(START - 60, START)
    daemons.note_defrag(site.history, site.nodes.collector.view())
    assert (unwatched(START - 60, START), unwatched(START - 7200, START - 3600)) == (False, True)


def test_no_expression_drags_in_the_environment():
    ad = Ad.of(Environment="SECRET=1", Boost=expression("Environment"), Size=expression("1 + 1"))
    assert plain_values(ad, ["environment", "boost", "size"]) == {"size": 2}


def test_a_policy_is_read_again_only_after_a_reconfig_or_for_a_knob_that_is_new(site, monkeypatch):
    asked = []
    site.pool.knobs = lambda _, names, _matching: asked.append(names) or Knobs({"PREEMPT": "False"})

    def note(reconfigured, *names):
        monkeypatch.setattr(site.history, "policy_knobs", lambda _: names)
        known = daemons.note_startds(site.history, [Node("wn1", [Ad.of(DaemonLastReconfigTime=reconfigured)])])
        return json.loads(known["wn1"]), len(asked)

    assert note(1, "PREEMPT", "RANK") == note(1, "PREEMPT", "RANK") == ({"PREEMPT": "False", "RANK": ""}, 1)
    assert note(2, "PREEMPT", "RANK")[1] == 2
    assert note(2, "PREEMPT", "KILL") == ({"PREEMPT": "False", "KILL": ""}, 3)
