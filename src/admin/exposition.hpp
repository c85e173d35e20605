#pragma once

#include <string>

#include "throttlegate/admin/gateway.hpp"

namespace throttlegate::admin {

/// All metrics in Prometheus's text format.
void append_metrics(std::string& out, const Gateway& gateway);

}  // namespace throttlegate::admin
