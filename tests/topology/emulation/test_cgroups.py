"""Finding a place for a run's cgroup, on copies of the layouts that machines have."""

import pytest

from flowbid_core.errors import InputError
from topology.emulation import cgroups

SESSION = "user.slice/user-1000.slice/session-2.scope"


@pytest.fixture
def home(tmp_path):
    def find(place, mount, files, shown="/", flags="rw"):
        (tmp_path / "cgroup").write_text(place)
        (tmp_path / "mountinfo").write_text(
            "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
            f"30 22 0:26 {shown} {tmp_path}/top {flags},nosuid shared:9 - {mount}\n"
        )
        for name, text in files.items():
            (file := tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return str(cgroups.home(tmp_path).folder.relative_to(tmp_path / "top"))

    return find


def systemd(root, slice):
    return {
        "cgroup.controllers": "cpu memory",
        "user.slice/cgroup.controllers": root,
        "cgroup.subtree_control": root,
        "user.slice/cgroup.subtree_control": slice,
        "user.slice/user-1000.slice/cgroup.subtree_control": "memory pids",
        f"{SESSION}/cgroup.subtree_control": "",
    }


@pytest.mark.parametrize(("slice", "found"), [("cpu memory", "user.slice"), ("cpuset io", ".")])
def test_v2_takes_the_nearest_ancestor_that_hands_cpu_on(home, slice, found):
    assert home(f"0::/{SESSION}", "cgroup2 cgroup2 rw", systemd("cpuset cpu io", slice)) == found


def test_v2_without_the_controller_says_how_to_get_it(home):
    with pytest.raises(InputError, match=r"echo \+cpu"):
        home(f"0::/{SESSION}", "cgroup2 cgroup2 rw", systemd("memory pids", "memory pids"))


@pytest.mark.parametrize(("kind", "handed_on"), [("domain", ""), ("domain threaded", "cpu")])
def test_a_containers_own_cgroup_is_taken_and_known_to_need_preparing(
    home, tmp_path, kind, handed_on
):
    files = {"cgroup.controllers": "cpu", "cgroup.type": kind, "cgroup.subtree_control": handed_on}
    assert home("0::/", "cgroup2 cgroup2 rw", files) == "."
    assert not cgroups.Cgroup(tmp_path / "top").delegates_cpu


def test_v1_stays_inside_the_processs_own_limit(home):
    files = {"cpu.cfs_quota_us": "-1", "job/cpu.cfs_quota_us": "50000"}
    place = "3:cpuset:/\n2:cpu,cpuacct:/docker/a1/job\n0::/"
    assert home(place, "cgroup cgroup rw,cpu,cpuacct", files, shown="/docker/a1") == "job"


def test_a_read_only_hierarchy_is_refused(home):
    with pytest.raises(InputError, match="writable"):
        home("1:cpu:/", "cgroup cgroup rw,cpu", {"cpu.cfs_quota_us": "-1"}, flags="ro")
