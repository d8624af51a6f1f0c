import shutil
from datetime import UTC, datetime

import pytest

from emulator.slurm.site import Outage, Reservation
from emulator.slurm.site_folder import read_site
from emulator.support.errors import InputError
from tests.slurm.sites import site_with

DUMP = """\
# a comment
QOS - 'Fast':Priority=9:MaxJobsPerUser=2:MaxWallDurationPerJob=90:GraceTime=30
Cluster - 'lab':Fairshare=1:GrpJobs=100
Parent - 'root'
Account - 'bio':Description='cells: Bob's lab':GrpTRES=gres/gpu:a100=4,mem=2G:Fairshare=30
Parent - 'bio'
User - 'ann':Partition='gpu':Fairshare=2147483647:MaxJobs=3
User - 'ann':DefaultQOS='Fast':Fairshare=5
"""


def at(hour):
    return datetime(2025, 3, 1, hour, tzinfo=UTC).timestamp()


def test_a_dump_gives_the_tree_its_limits_and_the_qos(tmp_path):
    site = site_with(tmp_path, lab_cfg=DUMP).site
    root, bio, on_gpu, ann = site.associations
    assert (root.parent, root.limits.group_jobs) == (None, 100)
    assert (bio.parent, bio.shares) == ("root", 30)
    assert bio.limits.group_tres == {"gres/gpu:a100": 4, "mem": 2048}
    assert (on_gpu.partition, on_gpu.shares, on_gpu.limits.jobs_per_user) == ("gpu", None, 3)
    assert (ann.user, ann.parent, ann.shares, ann.default_qos) == ("ann", "bio", 5, "fast")
    fast = site.qos["fast"]
    assert (fast.priority, fast.grace_time, fast.limits.wall_per_job) == (9, 30, 5400)


def test_the_listing_and_sshare_give_the_tree_that_the_dump_does(data, tmp_path):
    folder = shutil.copytree(data / "slurm/E", tmp_path / "E", ignore=lambda *_: ["demo.cfg"])
    dumped, listed = (read_site(each).site.associations for each in (data / "slurm/E", folder))
    assert sorted(map(repr, listed)) == sorted(map(repr, dumped))
    assert {a.account: a.parent for a in listed if not a.user}["astro"] == "physics"


def test_a_listing_may_have_been_through_a_spreadsheet(tmp_path):
    saved = '\ufeffQOS\r\n\r\n"name";Usage Factor;Priority\r\n;;\r\nlow;0,5;1E+02\r\n'
    clean = "Name|UsageFactor|Priority\nlow|0.5|100\n"
    assert site_with(tmp_path / "a", qos_psv=saved).site == site_with(tmp_path, qos_psv=clean).site


def test_usage_comes_in_dated_snapshots(tmp_path):
    block = "Account|User|RawShares|RawUsage\nroot|||{0}\n bio||2|{0}\n  bio|ann|1|{0}\n"
    text = f"# 2025-03-01T01:00:00 sshare\n{block.format(5)}{block.format(7)}"
    read = site_with(tmp_path, "AccountingStorageEnforce=limits", sshare_txt=text)
    assert any("those of sshare.txt, with no limits" in note for note in read.notes)
    first, second = read.site.usage
    assert (first.time, second.time) == (at(1), None)
    assert [(use.user, use.amount) for use in second.usage] == [(None, 7), (None, 7), ("ann", 7)]
    assert [each.shares for each in read.site.associations] == [1, 2, 1]


def test_outages_and_reservations_cover_the_nodes_that_still_exist(tmp_path):
    events = (
        "Cluster|NodeName|TimeStart|TimeEnd|State|Reason\n"
        "lab||2025-03-01T00:00:00|Unknown||Cluster Registered TRES\n"
        "lab|n1|2025-03-01T01:00:00|2025-03-01T02:00:00|DRAIN|a|b\n"
        "lab|n2|2025-03-01T03:00:00|Unknown|DOWN*|\n"
        "lab|n3|2025-03-01T03:00:00|Unknown|IDLE+POWERED_DOWN|\n"
        "lab|sold|2025-03-01T03:00:00|Unknown|DOWN|\n"
        "other|n4|2025-03-01T03:00:00|Unknown|DOWN|\n"
    )
    past = "Name|TimeStart|TimeEnd|NodeName\nold|2025-03-01T01:00:00|2025-03-01T02:00:00|n[4-9]\n"
    shown = (
        "ReservationName=next StartTime=2025-03-01T05:00:00 EndTime=2025-03-01T06:00:00\n"
        "   Nodes=g1 Flags=MAINT,FLEX\n   TRES=cpu=2\n"
    )
    files = {"events_psv": events, "reservations_psv": past, "scontrol-res_txt": shown}
    read = site_with(
        tmp_path, export_txt="Since = now-2hours\nExported = 2025-03-01T03:00", **files
    )
    assert read.site.outages == (Outage("n1", at(1), at(2)), Outage("n2", at(3), None, down=True))
    assert read.site.reservations == (
        Reservation("old", at(1), at(2), ("n4",)),
        Reservation("next", at(5), at(6), ("g1",), ("MAINT", "FLEX")),
    )
    assert list(read.not_modelled) == ["Flags=FLEX", "CoreCnt"]
    assert read.site.window_start == at(1)


def test_a_missing_file_is_noted_only_where_it_would_matter(tmp_path):
    empty = {"events_psv": "", "reservations_psv": "\n"}
    assert site_with(tmp_path / "a", **empty).missing == []
    read = site_with(
        tmp_path / "b", "AccountingStorageEnforce=safe", lab_cfg=DUMP.split("\n", 2)[2]
    )
    assert read.missing == ["qos.psv", "events.psv", "reservations.psv"]
    assert "the site has no events.psv, so no node is drained or down" in read.notes


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("lab_cfg", "Cluster - 'lab'\nnonsense", "lab.cfg: line 2: 'nonsense' is no line of"),
        ("lab_cfg", "Parent - 'x'\nUser - 'ann'", "line 2: its parent 'x' is no account"),
        ("lab_cfg", "Account - 'a':GrpTRES=5", "line 1: GrpTRES '5' should name each resource"),
        ("qos_psv", "Name|Priority\nhigh|top", "qos.psv: line 2: Priority 'top' is not a number"),
        ("qos_psv", "Name|Priority|GrpJobs\nhigh|1", "line 2: 2 values, but the header has 3"),
        ("qos_psv", "   Name Priority\n------- --------\n", "without -P"),
        ("events_psv", "a|b\n1|2", "line 1: there is no header with NodeName"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        site_with(tmp_path, **{name: text})
