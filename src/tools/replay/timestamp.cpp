#include "timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::replay {
namespace {

namespace chrono = std::chrono;

/// Takes a timestamp apart from the left, and remembers whether any part was wrong.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) noexcept : rest_(text) {}

  [[nodiscard]] bool is_whole() const noexcept { return good_ && rest_.empty(); }

  bool skip(char c) noexcept {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char c) noexcept { good_ = skip(c) && good_; }

  unsigned number(std::size_t digits, unsigned most) noexcept {
    unsigned value = 0;
    for (; digits > 0 && has_digit(); --digits) value = value * 10 + take_digit();
    good_ = good_ && digits == 0 && value <= most;
    return value;
  }

  /// 13 if there is none.
  unsigned month_name() noexcept {
    static constexpr std::array<std::string_view, 12> names{"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                            "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    const std::string_view name = rest_.substr(0, 3);
    rest_.remove_prefix(name.size());
    const auto is_it = [name](std::string_view each) { return base::iequals(each, name); };
    return static_cast<unsigned>(std::find_if(names.begin(), names.end(), is_it) - names.begin()) + 1;
  }

  base::Duration time_of_day() noexcept {
    base::Duration time = chrono::hours(number(2, 23));
    expect(':');
    time += chrono::minutes(number(2, 59));
    expect(':');
    time += chrono::seconds(number(2, 60));
    if (!skip('.')) return time;
    for (unsigned weight = 100; has_digit(); weight /= 10) time += base::Duration(weight * take_digit());
    return time;
  }

  base::Duration zone_offset() noexcept {
    skip(' ');
    if (rest_.empty() || skip('Z')) return {};
    const bool is_west = skip('-');
    if (!is_west) expect('+');
    base::Duration offset = chrono::hours(number(2, 23));
    skip(':');
    offset += chrono::minutes(number(2, 59));
    return is_west ? -offset : offset;
  }

 private:
  [[nodiscard]] bool has_digit() const noexcept { return !rest_.empty() && base::is_digit(rest_.front()); }

  unsigned take_digit() noexcept {
    const auto digit = static_cast<unsigned>(rest_.front() - '0');
    rest_.remove_prefix(1);
    return digit;
  }

  std::string_view rest_;
  bool good_ = true;
};

chrono::year_month_day scan_common_date(TimeScanner& scanner) noexcept {
  const chrono::day day(scanner.number(2, 31));
  scanner.expect('/');
  const chrono::month month(scanner.month_name());
  scanner.expect('/');
  const chrono::year year(static_cast<int>(scanner.number(4, 9999)));
  scanner.expect(':');
  return {year, month, day};
}

chrono::year_month_day scan_iso_date(TimeScanner& scanner) noexcept {
  const chrono::year year(static_cast<int>(scanner.number(4, 9999)));
  scanner.expect('-');
  const chrono::month month(scanner.number(2, 12));
  scanner.expect('-');
  const chrono::day day(scanner.number(2, 31));
  if (!scanner.skip(' ')) scanner.expect('T');
  return {year, month, day};
}

}  // namespace

std::optional<base::Time> parse_timestamp(std::string_view text) noexcept {
  TimeScanner scanner(text);
  const bool is_common = text.size() > 2 && text[2] == '/';
  const chrono::year_month_day date = is_common ? scan_common_date(scanner) : scan_iso_date(scanner);
  const base::Duration time_of_day = scanner.time_of_day();
  const base::Duration offset = scanner.zone_offset();
  if (!scanner.is_whole() || !date.ok()) return std::nullopt;
  const base::Time time = chrono::sys_days(date) + time_of_day - offset;
  if (time < base::Time{}) return std::nullopt;
  return time;
}

std::string format_timestamp(std::int64_t unix_s, char separator) {
  const chrono::sys_seconds time{chrono::seconds(unix_s)};
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), separator,
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace throttlegate::tools::replay
