#include "page.hpp"

#include <array>

namespace throttlegate::admin {
namespace {

constexpr auto page_files = std::to_array<PageFile>({
    {
        "/",
        "text/html; charset=utf-8",
#include "status.html.inc"
    },
    {
        "/status.css",
        "text/css; charset=utf-8",
#include "status.css.inc"
    },
    {
        "/status.js",
        "text/javascript; charset=utf-8",
#include "status.js.inc"
    },
    {
        "/chart.js",
        "text/javascript; charset=utf-8",
#include "chart.js.inc"
    },
    {
        "/icon.svg",
        "image/svg+xml",
#include "icon.svg.inc"
    },
});

}  // namespace

const PageFile* find_page_file(std::string_view path) noexcept {
  for (const PageFile& file : page_files) {
    if (file.path == path) return &file;
  }
  return nullptr;
}

}  // namespace throttlegate::admin
