"""The limits of jobs and containers, read from folders laid out like Linux's control groups."""

from pathlib import Path
from types import SimpleNamespace

import loky
import psutil
import pytest

from fastqd.sweeps import limits
from tests.support import ELITES

HOST_MEMORY, HOST_CORES = 10**12, 64


@pytest.fixture
def groups(monkeypatch):
    """Put this process on a large host, in the groups of `memberships`, which have these files."""
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=HOST_MEMORY))
    monkeypatch.setattr(loky, "cpu_count", lambda: HOST_CORES)
    monkeypatch.setattr(limits, "_MEMBERSHIPS", Path("memberships"))
    monkeypatch.setattr(limits, "_GROUPS", Path("groups"))

    def lay_out(memberships, files):
        Path("memberships").write_text(memberships)
        for name, value in files.items():
            Path("groups", name).parent.mkdir(parents=True, exist_ok=True)
            Path("groups", name).write_text(f"{value}\n")

    return lay_out


def version_1(folder, limit, used):
    statistics = "inactive_file 1\ntotal_active_file 30\ntotal_inactive_file 70"
    files = {"limit_in_bytes": limit, "usage_in_bytes": used, "stat": statistics}
    return {f"memory/{folder}/memory.{name}": value for name, value in files.items()}


def version_2(folder, limit, used):
    files = {"max": limit, "current": used, "stat": "anon 5\nactive_file 30\ninactive_file 70"}
    return {f"{folder}/memory.{name}": value for name, value in files.items()}


MEMORY = {
    "a container": ("0::/", version_2(".", 1000, 300), 800),
    "a step of a job": ("0::/job/step", version_2("job", 1000, 300) | version_2("job/step", "max", 200), 800),
    "a full parent": ("0::/job/step", version_2("job", 1000, 950) | version_2("job/step", 900, 200), 150),
    "another job's limit": ("0::/mine", version_2("mine", "max", 300) | version_2("theirs", 1000, 0), HOST_MEMORY),
    "a job, version 1": ("4:memory:/job\n1:cpu:/\n0::/", version_1("job", 1000, 300), 800),
    "a container, version 1": ("4:memory:/docker/abc", version_1(".", 1000, 300), 800),
    "no limit, version 1": ("4:memory:/", version_1(".", 2**63 - 4096, 300), HOST_MEMORY),
}
CORES = {
    "a step of a job": ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
    "half a core": ("0::/job", {"job/cpu.max": "50000 100000"}, 1),
    "a job, version 1": (
        "2:cpu,cpuacct:/job",
        {"cpu,cpuacct/job/cpu.cfs_quota_us": 400, "cpu,cpuacct/job/cpu.cfs_period_us": 100},
        4,
    ),
    "no limit, version 1": ("1:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, HOST_CORES),
}


@pytest.mark.parametrize(("memberships", "files", "free"), MEMORY.values(), ids=MEMORY)
def test_free_memory_is_the_least_that_any_group_above_has_left(memberships, files, free, groups):
    groups(memberships, files)
    assert limits.free_memory() == free


@pytest.mark.parametrize(("memberships", "files", "cores"), CORES.values(), ids=CORES)
def test_the_cores_are_those_of_the_smallest_quota(memberships, files, cores, groups):
    groups(memberships, files)
    assert limits.usable_cores() == cores


@pytest.mark.usefixtures("groups")
def test_without_control_groups_the_limits_are_the_hosts():
    assert (limits.free_memory(), limits.usable_cores()) == (HOST_MEMORY, HOST_CORES)


def test_a_sweep_that_fits_the_host_but_not_its_job_is_refused(groups, cli):
    groups("0::/job", {"job/memory.max": 10**8, "job/memory.current": 0, "job/memory.stat": ""})
    assert "100MB is free" in cli(f"{ELITES} -o a.h5", status=2).err
    assert not Path("a.h5").exists()
