import re

import pytest

from emulator.config.loading import read_params
from emulator.runtime.sites import with_site_cluster
from emulator.slurm.site_folder import read_site, site_of
from emulator.support.errors import InputError
from tests.slurm.sites import CONF, write_site

ACCOUNTS = "Account|User|ParentName\nbio||root\nbio|ann|\n"


@pytest.fixture
def folder(tmp_path):
    conf = CONF + "SchedulerParameters=bf_window=90,defer\n"
    return write_site(
        tmp_path / "site", conf, qos_psv="Name|Priority\nnormal|1", assoc_psv=ACCOUNTS
    )


def changed(folder, *changes):
    overrides = [f"slurm.site={folder}", *(f"slurm.set.{change}" for change in changes)]
    return site_of(read_params({}, overrides))


@pytest.mark.parametrize(
    ("scenario", "what_if", "changes"),
    [
        ("A", "gpus", ["node.g[04-07].Like=g01"]),
        ("A", "defaults", ["SchedulerParameters=bf_continue"]),
        ("B", "weights", ["PriorityWeightFairshare=0", "priorityweightjobsize=20000"]),
        ("C", "cap", ["qos.normal.MaxJobsPU=2"]),
    ],
)
def test_single_settings_give_the_site_that_was_really_changed(data, scenario, what_if, changes):
    folder = data / "slurm" / scenario
    by_folder, by_settings = (
        read_site(folder, folder / f"what-if-{what_if}"),
        changed(folder, *changes),
    )
    assert by_settings.site == by_folder.site
    assert by_folder.is_what_if
    assert by_settings.recorded == by_folder.recorded == read_site(folder).site


def test_a_change_touches_only_what_it_names(folder):
    site = changed(
        folder,
        "partition.gpu.MaxTime=12:00:00",
        "partition.gpu.Default=true",
        "bf_interval=5",
        "SchedulerParameters.defer=false",
        "node.n[2-3].CPUs=16",
        "account.bio.GrpTRES=cpu=8",
        "user.ann.MaxJobs=2",
    ).site
    assert [partition.max_time for partition in site.partitions.values()] == [3600, 43200]
    assert site.default_partition == "gpu"
    scheduling = site.scheduling
    assert (scheduling.bf_interval, scheduling.bf_window, scheduling.defer) == (5, 5400, False)
    assert [node.cpus for node in site.nodes] == [8, 8, 16, 16, 8]
    limits = [(each.limits.group_tres, each.limits.jobs_per_user) for each in site.associations]
    assert limits == [({}, None), ({"cpu": 8}, None), ({}, 2)]


def test_added_nodes_join_the_cluster_and_the_partitions_of_their_model(folder):
    overrides = {
        "slurm.site": folder,
        "slurm.set.node.g[2-3]": {"Gres": "gpu:h100:8", "Like": "g1"},
    }
    groups = with_site_cluster(read_params({}, overrides)).cluster.groups
    assert [(g.names, g.gpu, g.gpu_type, g.partitions) for g in groups[:2]] == [
        (["g1"], 2, "a100", ["gpu"]),
        (["g2", "g3"], 8, "h100", ["gpu"]),
    ]


def test_a_config_folder_needs_only_the_files_that_differ(tmp_path):
    elsewhere = tmp_path / "etc" / "more.conf"
    site = write_site(tmp_path / "site", f"{CONF}Include {elsewhere}\n")
    write_site(elsewhere.parent, more_conf="NodeName=x1")
    config = tmp_path / "config"
    config.mkdir()
    with pytest.raises(InputError, match=r"slurm\.config: .* has no slurm\.conf"):
        read_site(site, config)
    (config / "more.conf").write_text("NodeName=x[1-3]")
    read = read_site(site, config)
    assert (len(read.recorded.nodes), len(read.site.nodes)) == (6, 8)
    assert "2 of the added nodes, such as x2, are in no partition" in read.notes
    assert set(read.files) == {site / "slurm.conf", elsewhere, config / "more.conf"}


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ("partition.cpu.MaxTime=60", "leave the site as it is"),
        ("qos.normal.MaxJobsPU=1", "no effect without AccountingStorageEnforce"),
    ],
)
def test_a_change_that_can_do_nothing_is_pointed_out(folder, change, note):
    assert any(note in each for each in changed(folder, change).notes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("partition.gpus.MaxTime=1", "the site has no partition 'gpus'; did you mean \"gpu\"?"),
        ("qos.high.Priority=1", "the site has no QOS 'high'; the known ones are normal"),
        ("node.g2.CPUs=1", "the site has no node 'g2'; to add one"),
        ("node.g2.Like=g9", "Like 'g9' is no node of the site"),
        ("partition.gpu=1", "should be slurm.set.partition.NAME.KEY"),
        ("PriorityWieghtAge=1", 'unknown or not modelled; did you mean "PriorityWeightAge"?'),
        ("partition.gpu.OverSubscribe=FORCE", "OverSubscribe is not modelled"),
        ("partition.gpu.MaxTime=soon", "MaxTime 'soon' is not a time"),
        ("bf_window=2-0", "should be a whole number from 1 to 43,200"),
    ],
)
def test_a_change_that_names_nothing_is_refused(folder, change, cause):
    key = re.escape(f"slurm.set.{change.partition('=')[0]} (from --set): ")
    with pytest.raises(InputError, match=f"{key}.*{re.escape(cause)}"):
        changed(folder, change)


def test_the_cluster_table_cannot_contradict_the_site(folder):
    with pytest.raises(InputError, match=r"cluster\.nodes .*change them with slurm\.set"):
        with_site_cluster(read_params({}, {"slurm.site": folder, "cluster.nodes": 9}))
