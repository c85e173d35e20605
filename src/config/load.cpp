#include "throttlegate/config/load.hpp"

#include "sections.hpp"

namespace throttlegate::config {
namespace {

constexpr unsigned max_workers = 1024;

void read_sections(const Value& document, const Overrides& overrides, UrlCheck check_postgres_url, Config& config) {
  const Mapping root =
      document.mapping({"listen", "upstream", "upstreams", "admin", "workers", "log", "http", "store", "scope",
                        "identity", "enforce", "buckets", "responses", "middleware", "groups"});
  if (!root["workers"].says("auto")) config.workers = root["workers"].number(1U, max_workers).value_or(config.workers);
  read_log(root["log"], config);
  read_http(root["http"], config);
  read_listeners(root, overrides, config);
  read_admin(root["admin"], overrides, config);
  read_upstreams(root, overrides, config);
  read_store(root, check_postgres_url, config);
  read_identity(root["identity"], config);
  const Enforcement enforcement = read_enforcement(root["enforce"]);
  read_routes(root, read_buckets(root["buckets"], enforcement, config), enforcement, config);
}

void read_file(const std::filesystem::path& path, const Overrides& overrides, UrlCheck check_postgres_url,
               Report& report, Config& config) {
  const auto file = report.read(path);
  if (!file) return report.error({}, file.error().message);
  const Tree tree(*file, report);
  if (tree.root() == nullptr) return;
  // Even where flags give both addresses: a file caught in the middle of a save must not lift every limit.
  if (tree.root()->kind == Node::Kind::empty) {
    return report.error({}, "the config is empty; write at least listen: HOST:PORT and upstream: http://HOST:PORT");
  }
  read_sections(Value(tree.root(), report), overrides, check_postgres_url, config);
}

}  // namespace

Loaded load(const std::filesystem::path& file, const Overrides& overrides, UrlCheck check_postgres_url) {
  Report report;
  auto config = std::make_shared<Config>();
  read_file(file, overrides, check_postgres_url, report, *config);
  if (report.failed()) config.reset();
  return {std::move(config), report.errors(), report.warnings(), report.files()};
}

}  // namespace throttlegate::config
