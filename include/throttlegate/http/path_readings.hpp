#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace throttlegate::http {

/// One way in which an app, and a web server before it, may read a path.
struct PathStyle {
  enum class App : std::uint8_t {
    laravel,  ///< Drops /index.php and trailing slashes, decodes, then splits.
    go,       ///< Splits, then decodes.
  };
  /// What the web server decodes before it cleans up.
  enum class Decoding : std::uint8_t { nothing, dots, dots_and_slashes };
  /// Whether it merges `//` and resolves `.` and `..`. The order matters for `/a//../b`.
  enum class Cleanup : std::uint8_t { none, merge_then_resolve, resolve_then_merge, merge, resolve };

  App app = App::laravel;
  Decoding decoding = Decoding::nothing;
  Cleanup cleanup = Cleanup::none;

  bool operator==(const PathStyle&) const = default;
};

/// Two apps, behind no web server or one of three decodings and four cleanups.
inline constexpr std::size_t max_path_readings = std::size_t{2} * (1 + 3 * 4);

/// A decoded path in which every segment begins with a slash. The root is empty.
struct PathReading {
  std::string_view text;
  std::string_view outline;  ///< As long as `text`, with a slash only where a segment begins.
  PathStyle style = {};
  bool splits_at_escape = false;  ///< It takes a `%2F` for a separator.

  /// The segment whose slash is at `offset`, without that slash.
  [[nodiscard]] std::string_view segment_at(std::size_t offset) const noexcept {
    std::size_t end = outline.find('/', offset + 1);
    if (end == std::string_view::npos) end = text.size();
    return {text.data() + offset + 1, end - offset - 1};
  }
};

/// Finds the distinct readings of a path. Reusing one allocates nothing.
class PathReader {
 public:
  /// Laravel's reading comes first. Holds views into `path` and this reader, until the next call.
  [[nodiscard]] std::span<const PathReading> read(std::string_view path);

 private:
  /// A reading as offsets into `texts_`, which may still move.
  struct Stored {
    std::size_t text = 0;
    std::size_t outline = 0;
    std::size_t size = 0;
    PathStyle style;
  };

  void read_behind_web_server(std::string_view path, PathStyle::Decoding decoding);
  void read_as_both_apps(std::string_view path, PathStyle style);
  void read_as_laravel(std::string_view path, PathStyle style);
  void read_as_go(std::string_view path, PathStyle style);
  void keep_if_new(const Stored& reading);
  [[nodiscard]] PathReading view(const Stored& reading) const noexcept;

  PathReading plain_;
  std::vector<PathReading> readings_;
  std::vector<Stored> stored_;
  std::string texts_;
  std::string decoded_;
  std::string cleaned_;
};

}  // namespace throttlegate::http
