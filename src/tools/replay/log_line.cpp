#include "throttlegate/tools/log_line.hpp"

#include "log_formats.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::replay {

LogLine parse_log_line(std::string_view line) {
  // On any line, since files that were joined keep their marks.
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  while (line.ends_with('\r')) line.remove_suffix(1);
  line = base::trim(line);

  LogLine parsed;
  if (line.empty()) {
    parsed.kind = LineKind::blank;
  } else if (line.front() == '{') {
    parsed.kind = parse_gateway_line(line, parsed.request);
  } else {
    parsed.kind = parse_web_server_line(line, parsed.request);
    if (parsed.kind == LineKind::unreadable) {
      // journalctl and Compose write their own words before each event.
      const std::size_t event = line.find(R"( {"time":")");
      if (event != npos) parsed = parse_log_line(line.substr(event));
    }
  }
  return parsed;
}

}  // namespace throttlegate::tools::replay
