"""Small site folders for tests."""

from emulator.slurm.site_folder import read_site

CONF = """\
ClusterName=lab
SelectType=select/cons_tres
NodeName=n[1-4] CPUs=8 RealMemory=16000
NodeName=g1 CPUs=8 RealMemory=32000 Gres=gpu:a100:2
PartitionName=cpu Nodes=n[1-4] Default=YES MaxTime=60
PartitionName=gpu Nodes=g1
"""


def write_site(folder, conf=CONF, **files):
    """A file's name has `_` for its dot, as in `qos_psv`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "slurm.conf").write_text(conf)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text, "utf-8")
    return folder


def site_with(folder, lines="", changes=None, **files):
    return read_site(write_site(folder, CONF + lines, **files), changes=changes)
