#include "app/machine.hpp"

#include "folder.hpp"

namespace throttlegate::app {
namespace {

using CgroupCpus = FolderTest;

TEST_F(CgroupCpus, NoneWithoutCgroupsOrWithoutAQuota) {
  EXPECT_EQ(cgroup_cpus(root), std::nullopt);
  write("proc/self/cgroup", "1:cpu:/\n0::/\n");
  write("sys/fs/cgroup/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpus(root), std::nullopt);
}

TEST_F(CgroupCpus, TheTightestAncestorCountsRoundedUp) {
  write("proc/self/cgroup", "0::/pods/pod/gateway\n");
  write("sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pods/pod/cpu.max", "150000 100000\n");
  write("sys/fs/cgroup/pods/pod/gateway/cpu.max", "400000 100000\n");
  EXPECT_EQ(cgroup_cpus(root), 2U);
}

TEST_F(CgroupCpus, Version1InAContainerThatSeesOnlyItsOwnGroup) {
  write("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "10000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpus(root), 1U);
}

}  // namespace
}  // namespace throttlegate::app
