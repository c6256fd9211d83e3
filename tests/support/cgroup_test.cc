#include "kiln/support/cgroup.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("the tightest CPU quota of a version 2 group and its ancestors counts, rounded up") {
  const Scratch root;
  root.Write("proc/self/cgroup", "0::/pod/job one\n");
  root.Write("sys/fs/cgroup/pod/job one/cpu.max", "max 100000\n");
  CHECK_FALSE(CgroupCores(root.path()));
  root.Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(CgroupCores(root.path()) == 8);
  root.Write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  CHECK(CgroupCores(root.path()) == 3);
  root.Write("sys/fs/cgroup/pod/job one/cpu.max", "1000 100000\n");
  CHECK(CgroupCores(root.path()) == 1);
}

TEST_CASE("the CPU quota of a version 1 group and its ancestors counts, and no other group's") {
  const Scratch root;
  const auto set_quota = [&](std::string_view group, std::string_view quota) {
    root.Write(Fmt("sys/fs/cgroup/cpu/{}cpu.cfs_quota_us", group), Fmt("{}\n", quota));
    root.Write(Fmt("sys/fs/cgroup/cpu/{}cpu.cfs_period_us", group), "100000\n");
  };
  root.Write("proc/self/cgroup", "4:cpu,cpuacct:/pod/job\n3:cpuset:/other\n0::/other\n");
  set_quota("other/", "100000");
  set_quota("", "-1");
  CHECK_FALSE(CgroupCores(root.path()));
  set_quota("", "800000");
  CHECK(CgroupCores(root.path()) == 8);
  set_quota("pod/job/", "400000");
  CHECK(CgroupCores(root.path()) == 4);
  set_quota("pod/", "200000");
  CHECK(CgroupCores(root.path()) == 2);
}

}  // namespace kiln::test
