#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "throttlegate/base/url.hpp"

namespace throttlegate::app {

/// The value of `--admin`. People leave the scheme out, as they do in `admin.listen`.
inline base::Url parse_admin_url(const std::string& text) {
  const bool has_scheme = text.find("://") != std::string::npos || text.starts_with("unix:");
  auto url = base::Url::parse(has_scheme ? text : "http://" + text);
  if (!url) throw CLI::ValidationError("--admin", url.error().message);
  return *std::move(url);
}

}  // namespace throttlegate::app
