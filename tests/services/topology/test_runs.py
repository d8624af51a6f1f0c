"""A topology in run folders: attached schedulers, branches, `explain` and the report."""

from pathlib import Path

import pytest
from pytest import approx

import emulator
from emulator.analysis.explain.diagnosis import Diagnosis
from emulator.analysis.explain.render import as_text
from emulator.analysis.report.runs import Runs
from emulator.runtime.resume import Branch
from emulator.services.topology.charts import charts
from emulator.support.errors import InputError
from tests.helpers import assert_same_everywhere, new_folder, run, run_attached, summary_of
from tests.services.topology.cases import racks

HEADER = "id,submit,gpus,duration,preferred,required\n"


def trace(*rows):
    Path("jobs.csv").write_text(HEADER + "\n".join(rows))
    return {"workload.trace": "jobs.csv"}


def test_an_attached_policy_gets_the_same_results():
    rows = ["a,0,20,900,,", "b,0,20,900,,", "c,5,24,50,rack,", "d,6,12,50,,rack", "e,7,40,9,rack,"]
    assert_same_everywhere(racks(uplink=30), trace(*rows), "backfill")


LOOKS = """
import emulator

class Looks(emulator.Policy):
    def decide(self, view):
        plan, (job,) = view.plan(), view.waiting
        plan.place(job, emulator.topology)
        crossed = view.topology.crossed([node for node, _, _ in plan.placement(job)])
        decision = plan.decision()
        decision.counters = {each.name: each.uplink for each in crossed if each.level == "rack"}
        return decision
"""


def test_an_attached_policy_sees_the_tree():
    Path("looks.py").write_text(LOOKS)
    folder = run_attached(racks(uplink=30), trace("a,0,40,10,,"), "looks.py:Looks")
    assert summary_of(folder)["counters"] == {"rack0": 30, "rack1": 30}


@pytest.mark.parametrize(
    ("changes", "end"),
    [
        ({"checkpoint.keep": 1}, 1250),
        ({"topology.node_uplink": 50}, 1100),
        ({"topology.communication": 0.5}, 1400),
        ({"topology.communication": 0}, 1100),
        ({"cluster.nodes": 12}, 1250),
    ],
)
def test_a_branch_may_change_what_links_carry(changes, end):
    trunk = run(racks(uplink=50), trace("a,0,40,1000,,"))
    outcome = Branch(trunk.folder, 500, changes, new_folder()).run()
    (job,) = emulator.load(outcome.folder).jobs.itertuples()
    assert (job.finished, job.network_time) == approx((end, end - 1000))


def test_a_branch_keeps_a_job_that_still_insists_and_cannot_change_the_tree():
    trunk = run(racks(), trace("a,0,40,10,rack,"))
    outcome = Branch(trunk.folder, 100, {"scheduler.policy": "sjf"}, new_folder()).run()
    assert emulator.load(outcome.folder).jobs["started"].tolist() == [300]
    with pytest.raises(InputError, match="not the tree"):
        Branch(trunk.folder, 100, {"topology.levels": []}, new_folder())


def test_a_run_folder_does_not_need_the_file():
    lines = "SwitchName=a Nodes=node[0-3]\nSwitchName=b Nodes=node[4-7]\nSwitchName=t Switches=a,b"
    Path("topology.conf").write_text(lines)
    params = racks(levels=[{"name": "rack", "uplink": 50}], file="topology.conf")
    trunk = run(params, trace("a,0,40,1000,,"))
    Path("topology.conf").unlink()
    outcome = Branch(trunk.folder, 500, {"topology.sharing": "none"}, new_folder()).run()
    assert outcome.summary["avg_jct"] == 1250


def test_explain_gives_the_wait_for_a_rack_and_the_time_lost():
    rows = ["a,0,20,5000,,rack", "b,0,20,5000,,rack", "c,10,16,1000,rack,"]
    result = run(racks(uplink=50), trace(*rows))
    diagnosis = Diagnosis(result, "c")
    assert {cause: s for cause, s in diagnosis.seconds.items() if s} == {"fragmentation": 300}
    assert result.waits.set_index("id").loc["c", "fragmentation"] == 300
    text = " ".join(as_text(diagnosis).split())
    assert "preferably within one rack" in text and "nothing but a single rack" in text
    assert "was lost to the network, with its tasks spread over the cluster" in text


def test_the_report_shows_full_uplinks():
    result = run(racks(uplink=50), trace("a,0,40,720,,", "b,1100,1,100,,"))
    assert result.stats["full_uplinks_rack"].tolist() == [2, 1]
    found = {chart.key: chart for chart in charts(Runs([result]))}
    assert [series.name for series in found["topology-full"].series] == ["node", "rack"]
    assert set(found) == {"topology-full", "topology-lost", "topology-levels"}
    assert not list(charts(Runs([run("demo", {"workload.jobs": 3})])))
