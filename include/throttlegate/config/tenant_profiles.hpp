#pragma once

#include <filesystem>

#include "throttlegate/base/result.hpp"
#include "throttlegate/policy/identity_rules.hpp"

namespace throttlegate::config {

/// Reads a `tenant_profiles_file` again. A blank one is an error, since it may be in the middle of a save.
[[nodiscard]] base::Result<policy::TenantProfiles> load_tenant_profiles(const std::filesystem::path& file);

}  // namespace throttlegate::config
