#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct gzFile_s;

namespace throttlegate::tools::replay {

inline constexpr std::string_view standard_input = "-";

/// How messages name a log; safe for a terminal.
[[nodiscard]] std::string log_name(const std::string& path);

/// The lines of a plain or gzipped file. Throws std::runtime_error if it cannot be read.
class LineReader {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{128} << 10;

  struct Line {
    std::string_view text;     ///< Without its line feed; good until the next call.
    bool is_too_long = false;  ///< `text` is only its start.
  };

  explicit LineReader(const std::string& path);

  [[nodiscard]] std::optional<Line> next();

  /// Of the file as it is stored.
  [[nodiscard]] std::uint64_t bytes_read() const noexcept;

  /// Whether the compressed data stopped short of its end.
  [[nodiscard]] bool was_cut() const noexcept { return was_cut_; }

 private:
  /// Moves the unread text to the front and reads more; false at the end of the file.
  bool refill();

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::string_view unread_;
  bool is_in_long_line_ = false;
  bool at_end_ = false;
  bool was_cut_ = false;
};

}  // namespace throttlegate::tools::replay
