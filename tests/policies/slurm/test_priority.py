import pytest

from emulator.policies.slurm.fair_share import ShareTree, Usage
from emulator.slurm.accounting import Accounts, billing
from emulator.slurm.site import Association, Partition, Priorities, Site
from tests.slurm.replays import Replay, conf, job

MULTIFACTOR = "PriorityType=priority/multifactor"
QOS = "Name|Priority|UsageFactor\nnormal|10|1\nhigh|40|1\nfree|0|0\n"
DUMP = """Cluster - 'c'
Parent - 'root'
Account - 'lab':Priority=2
Account - 'other':Priority=8
Parent - 'lab'
User - 'ann'
User - 'bob'
"""


@pytest.mark.parametrize(
    ("settings", "priority"),
    [
        ("", 1),
        ("PriorityWeightJobSize=1000", 375),  # (1/2 of the nodes + 2/8 of the CPUs) / 2
        ("PriorityWeightJobSize=1000\nPriorityFavorSmall=YES", 625),
        ("PriorityWeightJobSize=1000\nPriorityFlags=SMALL_RELATIVE_TO_TIME", 25),  # 2 / 10 / 8
        ("PriorityWeightQOS=1000", 250),
        ("PriorityWeightQOS=1000\nPriorityFlags=NO_NORMAL_QOS", 10_000),
        ("PriorityWeightPartition=1000", 200),
        ("PriorityWeightPartition=1000\nPriorityFlags=NO_NORMAL_PART", 1000),
        ("PriorityWeightAssoc=1000", 250),
        ("PriorityWeightAssoc=1000\nPriorityFlags=NO_NORMAL_ALL", 2000),
        ("PriorityWeightTRES=CPU=1000,Mem=400", 350),  # a quarter of each
        ("PriorityWeightTRES=CPU=1000\nPriorityFlags=NO_NORMAL_TRES", 2000),
    ],
)
def test_the_parts_of_a_priority(settings, priority):
    text = conf(MULTIFACTOR, settings, "PartitionName=q Nodes=n1 PriorityJobFactor=5")
    run = Replay([job(1, 0, 9, cpus=2, tres="mem=4000M")], text, qos_psv=QOS, c_cfg=DUMP)
    assert run.priority(1)["priority"] == priority


@pytest.mark.parametrize("kind", ["", MULTIFACTOR + "\nPriorityWeightJobSize=1000"])
def test_nice_lowers_a_priority(kind):
    rows = [job(1, 0, 60), job(2, 10, 9, "--nice=50"), job(3, 20, 9)]
    assert Replay(rows, conf(kind, nodes=1)).order() == ["1", "3", "2"]


@pytest.mark.parametrize(("flags", "waited"), [("", 600), ("PriorityFlags=ACCRUE_ALWAYS", 1200)])
def test_age_counts_from_being_eligible_up_to_the_last_calculation(flags, waited):
    text = conf(MULTIFACTOR, "PriorityWeightAge=6000", "PriorityMaxAge=100", flags, nodes=1)
    rows = [job(1, 0, 1250, minutes=30, Eligible=0), job(2, 0, 9, "--begin=now+600", Eligible=600)]
    booted = {"scontrol-config_txt": "BOOT_TIME = 2027-01-15T08:00:00\n"}  # at time 0
    assert Replay(rows, text, **booted).priority(2)["parts"] == {"age": waited}


@pytest.mark.parametrize(("qos", "order"), [("normal", "132"), ("free", "123")])
def test_a_user_who_has_been_charged_goes_after_one_who_has_not(qos, order):
    rows = [job(1, 0, 590, QOS=qos), job(2, 10, 9), job(3, 20, 9, User="bob")]
    text = conf(MULTIFACTOR, "PriorityWeightFairshare=1000", nodes=1)
    assert Replay(rows, text, qos_psv=QOS, c_cfg=DUMP).order() == list(order)


def tree(*rows, flags=(), dampening=1):
    """Each row has a name, its parent, its shares and its usage. Users' names are small."""
    associations = [Association("root")] + [
        Association(parent, name, None, parent, shares)
        if name.islower()
        else Association(name, None, None, parent, shares)
        for name, parent, shares, _ in rows
    ]
    site = Site(
        associations=tuple(associations), priorities=Priorities(flags=flags, dampening=dampening)
    )
    factors = ShareTree(Accounts(site)).factors([0, *(row[3] for row in rows)])
    return {row[0]: f for row, f in zip(rows, factors[1:], strict=True) if row[0].islower()}


def test_fair_tree_ranks_all_users_of_a_better_account_first():
    accounts = [("A", "root", 1, 0), ("B", "root", 1, 0)]
    users = [("a", "A", 1, 90), ("b", "A", 1, 0), ("c", "B", 1, 30), ("d", "B", 3, 40)]
    assert tree(*accounts, *users) == {"d": 1, "c": 0.75, "b": 0.5, "a": 0.25}


def test_tied_accounts_pool_their_users_and_tied_users_share_a_rank():
    accounts = [("A", "root", 1, 0), ("B", "root", 1, 0)]
    users = [("a", "A", 1, 10), ("b", "A", 1, 30), ("c", "B", 1, 20), ("d", "B", 1, 20)]
    assert tree(*accounts, *users) == {"a": 1, "c": 0.75, "d": 0.75, "b": 0.25}


def test_fairshare_parent_lifts_an_accounts_users_and_puts_a_user_first():
    rows = [("A", "root", None, 0), ("a", "A", 1, 10), ("b", "root", 1, 20), ("c", "A", 1, 30)]
    assert tree(*rows, ("d", "root", None, 99)) == {"d": 1, "a": 0.75, "b": 0.5, "c": 0.25}


@pytest.mark.parametrize("dampening", [1, 2])
def test_the_classic_formula_gives_the_figures_of_the_manual(dampening):
    accounts = [("A", "root", 40, 0), ("D", "root", 60, 0), ("B", "A", 30, 0), ("C", "A", 10, 0)]
    accounts += [("E", "D", 25, 0), ("F", "D", 35, 0), ("IDLE", "root", 0, 30)]
    users = [
        ("a", "B", 1, 20),
        ("b", "C", 1, 25),
        ("c", "C", 1, 0),
        ("d", "E", 1, 25),
        ("e", "F", 1, 0),
    ]
    factors = tree(*accounts, *users, flags=("NO_FAIR_TREE",), dampening=dampening)
    manual = {"a": 0.408479, "b": 0.022097, "c": 0.125, "d": 0.5, "e": 0.749154}
    assert factors == pytest.approx({k: f ** (1 / dampening) for k, f in manual.items()}, abs=1e-6)


def test_usage_decays_and_is_charged_once_a_period():
    d = 1 - 0.693 / 600
    stepped, leaping = (
        Usage(Priorities(calc_period=60, decay_half_life=600), 0, [100]) for _ in "12"
    )
    for usage in (stepped, leaping):
        usage.start("job", 0, 4, 20)
    stepped.advance(61)
    assert stepped.amounts == pytest.approx([100 * d**60 + 4 * 40 * d**40])
    for time in range(120, 601, 60):
        stepped.advance(time)
    leaping.advance(630)
    assert (leaping.time, leaping.amounts) == (600, pytest.approx(stepped.amounts))


@pytest.mark.parametrize(("flags", "billed"), [((), 2 + 4 + 8), (("MAX_TRES",), 8)])
def test_billing_weighs_what_a_job_holds(flags, billed):
    partition = Partition("p", billing_weights={"cpu": 1, "mem": 0.125 / 1024, "gres/gpu": 8})
    held = {"cpu": 2, "mem": 32 * 1024, "gres/gpu": 1}
    assert billing(held, partition, Site(priorities=Priorities(flags=flags))) == billed
