#include "log_file.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::replay {
namespace {

constexpr std::size_t max_shown_line_bytes = 200;

std::string shown_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  return base::printable(line.substr(0, max_shown_line_bytes)) + (line.size() > max_shown_line_bytes ? "..." : "");
}

std::string_view advice_for(std::string_view first_line) noexcept {
  if (first_line.starts_with("\xff\xfe") || first_line.starts_with("\xfe\xff")) {
    return "it is UTF-16, so pipe it in: iconv -f UTF-16 -t UTF-8 FILE | throttlegate replay ... -";
  }
  for (const std::string_view magic : {"BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "PK\x03\x04"}) {
    if (first_line.starts_with(magic))
      return "it is compressed, but not with gzip, so unpack it into a pipe and give -";
  }
  return "give nginx's or Apache's common or combined format, or the gateway's JSON log";
}

}  // namespace

LogFile::LogFile(const std::string& path) : lines_(path) {
  advance();
  if (current_ || first_line_.empty()) return;
  const std::string_view advice =
      has_other_events_ ? "the gateway logs requests only with log.access: true" : advice_for(first_line_);
  throw std::runtime_error(fmt::format("{}: no line is a readable request; {}. The first line is: {}", log_name(path),
                                       advice, shown_line(first_line_)));
}

void LogFile::advance() {
  while (const auto line = lines_.next()) {
    ++line_number_;
    LogLine parsed = line->is_too_long ? LogLine{} : parse_log_line(line->text);
    if (parsed.kind == LineKind::request) {
      current_ = std::move(parsed.request);
      return;
    }
    if (parsed.kind == LineKind::blank) continue;
    if (first_line_.empty()) first_line_ = line->text.substr(0, max_shown_line_bytes + 2);
    if (parsed.kind == LineKind::other_event) {
      has_other_events_ = true;
    } else if (flaws_.skipped++ == 0) {
      flaws_.first_skipped_line = line_number_;
      flaws_.first_skipped_text = shown_line(line->text);
    }
  }
  current_.reset();
  flaws_.was_cut = lines_.was_cut();
}

}  // namespace throttlegate::tools::replay
