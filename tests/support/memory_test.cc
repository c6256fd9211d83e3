#include "kiln/support/memory.h"

#include "kiln/tests/helpers.h"

namespace kiln::test {

TEST_CASE("the tightest limit of a version 2 control group counts, less what can be reclaimed") {
  const Scratch root;
  root.Write("proc/self/cgroup", "0::/pod/job one\n");
  root.Write("sys/fs/cgroup/pod/job one/memory.max", "max\n");
  CHECK_FALSE(ContainerMemory::Find(root.path()));
  root.Write("sys/fs/cgroup/memory.max", "9000\n");
  root.Write("sys/fs/cgroup/pod/memory.max", "4000\n");
  root.Write("sys/fs/cgroup/pod/memory.stat", "anon 100\nfile 3000\nshmem 20\n");
  CHECK(ContainerMemory::Find(root.path())->limit() == 4000);
  CHECK(ContainerMemory::Find(root.path())->Used() == 120);
}

TEST_CASE("a version 1 control group is found at the top of a container's mount") {
  const Scratch root;
  root.Write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK_FALSE(ContainerMemory::Find(root.path()));
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.Write("sys/fs/cgroup/memory/memory.stat", "shmem 1\ntotal_rss 70\ntotal_shmem 2\n");
  CHECK(ContainerMemory::Find(root.path())->limit() == 5000);
  CHECK(ContainerMemory::Find(root.path())->Used() == 72);
}

}  // namespace kiln::test
