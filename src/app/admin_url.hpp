#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "throttlegate/base/url.hpp"

namespace throttlegate::app {

/// The value of `--admin`. People leave the scheme or the host out, as they do in `admin.listen`.
inline base::Url parse_admin_url(const std::string& text) {
  const bool has_scheme = text.find("://") != std::string::npos || text.starts_with("unix:");
  auto url = base::Url::parse(has_scheme ? text : (text.starts_with(':') ? "http://127.0.0.1" : "http://") + text);
  if (!url) throw CLI::ValidationError("--admin", url.error().message);
  return *std::move(url);
}

}  // namespace throttlegate::app
