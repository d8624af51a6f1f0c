"""The export script, run by `sh` against stand-ins for Slurm's commands."""

import json
import os
import subprocess
import sys

import pytest

from emulator.slurm.site_folder import read_site
from tests.slurm.sites import CONF, write_site

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

TIMES = "2025-03-01T00:00:00"
JOBS = [
    ("JobID", "JobName", "User", "Account", "State", "Submit", "Reservation", "SubmitLine"),
    ("1", "secret|a b", "ann", "bio", "CANCELLED by 7007", TIMES, "secretclass",
     "/home/secret/sbatch -J secret|a b -p cpu,gpu --mail-user secret -N2 -Abio run -p secret"),
    ("2", "secret\nname", "bob", "bio", "FAILED", TIMES, "",
     "sbatch --dependency=afterok:1 --exclusive --wrap=echo -p secret\n-p secret"),
]  # fmt: skip
COMMANDS = {
    "scontrol": """case "$*" in
        *config) printf 'ClusterName = lab\\nBOOT_TIME = 2025-03-01\\nSlurmUser = secret\\n';;
        *) echo 'ReservationName=secretclass StartTime=2025-03-01T01:00:00 \
EndTime=2025-03-01T02:00:00 Nodes=n1 Users=ann';; esac""",
    "sacct": """case "$*" in
        --helpformat) echo Constraints Reason SubmitLine;;
        *--delimiter=*) cat "$HERE/jobs";;
        *) tr '\\037' '|' <"$HERE/jobs";; esac""",
    "sacctmgr": """case "$*" in
        *assoc*) printf 'Account|User|ParentName|Share\\nbio||root|3\\nbio|ann||1\\nbio|bob||2\\n';;
        *qos*) printf 'Name|Priority\\nnormal|5\\n';;
        *) echo 'Access/permission denied' >&2; exit 1;; esac""",
    "sshare": "printf 'Account|User|RawUsage\\nroot||9\\n bio||9\\n  bio|bob|9\\n'",
}


def emulator(*arguments):
    command = [sys.executable, "-m", "emulator", "slurm", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def script():
    return emulator("script", "--since", "2025-03-01")


@pytest.fixture
def export(tmp_path, script):
    conf = f"{CONF}# secret\nAccountingStoragePass=hunter2\nInclude {tmp_path}/%c/slurm.conf\n"
    write_site(tmp_path / "etc", conf)
    more = 'NodeName=x1 NodeAddr=secret Reason="a secret"\n'
    more += "PartitionName=own \\\n AllowAccounts=Bio\n"
    write_site(tmp_path / "lab", more)
    (tmp_path / "jobs").write_text("".join("\x1f".join(job) + "\n" for job in JOBS))
    for name, body in COMMANDS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "export.sh").write_text(script)
    environment = {
        "PATH": f"{tmp_path}:{os.defpath}",
        "HERE": str(tmp_path),
        "SLURM_CONF": str(tmp_path / "etc/slurm.conf"),
    }

    def run(*arguments):
        command = ["sh", "export.sh", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def everything_in(folder):
    return "".join(path.name + path.read_text() for path in folder.iterdir())


def test_it_goes_on_where_a_command_is_not_allowed(export, tmp_path):
    done = export("my site")
    assert done.returncode == 0
    assert "Left out events.psv, since sacctmgr failed: Access/permission denied" in done.stderr
    assert "This sacct has no field Flags" in done.stderr
    assert "hunter2" not in everything_in(tmp_path / "my site")
    (tmp_path / "lab/slurm.conf").unlink()
    report = json.loads(emulator("inspect", tmp_path / "my site", "--json"))
    counts = [report[key] for key in ("nodes", "cpus", "gpus", "partitions", "users", "qos")]
    assert (counts, report["not_modelled"]) == ([6, 41, 2, 3, 2, 1], [])
    assert report["missing"] == ["events.psv"]


def test_anonymising_leaves_no_name_and_keeps_what_schedules(export, tmp_path):
    assert export("--anonymise", "site").returncode == 0
    text = everything_in(tmp_path / "site").lower()
    assert not [word for word in ("secret", "ann", "bob", "bio", "7007", "hunter2") if word in text]
    assert (tmp_path / "site/jobs.psv").read_text().splitlines()[1:] == [
        f"1|job1|user1|account1|CANCELLED|{TIMES}|reservation1|sbatch -p cpu,gpu -N2 script",
        f"2|job2|user2|account1|FAILED|{TIMES}||sbatch --dependency=afterok:1 --exclusive script",
    ]
    site = read_site(tmp_path / "site").site
    assert [(a.user, a.shares) for a in site.associations[1:]] == [
        (None, 3),
        ("user1", 1),
        ("user2", 2),
    ]
    assert site.usage[0].usage[-1].user == "user2"
    assert site.partitions["own"].allow_accounts == ("account1",)
    assert [each.name for each in site.reservations] == ["reservation1"]
    assert site.window_start == site.boot_time


def test_it_never_writes_into_a_folder_that_holds_something(export, tmp_path):
    before = everything_in(tmp_path / "etc")
    done = export("etc")
    assert (done.returncode, everything_in(tmp_path / "etc")) == (2, before)
    assert "is not empty" in done.stderr
