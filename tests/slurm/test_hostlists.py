import pytest

from emulator.slurm.hostlists import expand, name_order


@pytest.mark.parametrize(
    ("hostlist", "names"),
    [
        ("n[01-03,07]", "n01 n02 n03 n07"),
        ("b,a r[1-2]n[0-1]x", "b a r1n0x r1n1x r2n0x r2n1x"),
        ("n[9-10,009-010]", "n9 n10 n009 n010"),
        ("n0[9-10],g[099-100]", "n09 n010 g099 g100"),
        ("", ""),
    ],
)
def test_a_hostlist_gives_its_names_as_written(hostlist, names):
    assert expand(hostlist) == names.split()


@pytest.mark.parametrize(
    ("hostlist", "cause"),
    [
        ("n[1-999999999999]", "over 1,000,000 names"),
        ("r[1-1000]n[1-1000]c[1-1000]", "over 1,000,000 names"),
        ("n[1-4", "no partner"),
        ("n[4-1]", "no rising range"),
        ("n[a-c]", "no rising range"),
        ("n" * 300 + "[1-2]", "too long a name"),
    ],
)
def test_a_bad_hostlist_is_refused_with_its_cause(hostlist, cause):
    with pytest.raises(ValueError, match=cause):
        expand(hostlist)


def test_names_sort_by_their_numbers():
    assert sorted(["n10", "n2", "g1", "n", "7"], key=name_order) == ["7", "g1", "n", "n2", "n10"]
