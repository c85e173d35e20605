#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace throttlegate::app {

/// The CPUs that the process may use: those of its affinity mask, or fewer under a cgroup quota.
[[nodiscard]] unsigned usable_cpus();

/// The tightest CPU quota, rounded up, of the process's cgroups and their ancestors. `root` is "/" outside tests.
[[nodiscard]] std::optional<unsigned> cgroup_cpus(const std::filesystem::path& root);

/// Opens /dev/null for each of 0, 1 and 2 that is closed, so that no socket gets the log by mistake.
void reserve_standard_descriptors() noexcept;

/// Raises the limit on open files as far as it goes, and returns it.
std::size_t raise_descriptor_limit();

}  // namespace throttlegate::app
