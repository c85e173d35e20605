#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "line_reader.hpp"
#include "throttlegate/tools/log_line.hpp"

namespace throttlegate::tools::replay {

/// The requests of one log, in the order of its lines.
class LogFile {
 public:
  /// What was wrong with it so far.
  struct Flaws {
    std::uint64_t skipped = 0;
    std::uint64_t first_skipped_line = 0;
    std::string first_skipped_text;  ///< Its start, safe for a terminal.
    bool was_cut = false;
  };

  /// Reads up to the first request. Throws std::runtime_error if there are lines but no request.
  explicit LogFile(const std::string& path);

  /// Empty at the end of the file.
  [[nodiscard]] std::optional<LoggedRequest>& current() noexcept { return current_; }
  void advance();

  [[nodiscard]] const Flaws& flaws() const noexcept { return flaws_; }
  [[nodiscard]] std::uint64_t bytes_read() const noexcept { return lines_.bytes_read(); }

 private:
  LineReader lines_;
  std::optional<LoggedRequest> current_;
  std::uint64_t line_number_ = 0;
  Flaws flaws_;
  bool has_other_events_ = false;
  std::string first_line_;
};

}  // namespace throttlegate::tools::replay
