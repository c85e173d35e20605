#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace throttlegate::store {

/// A folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

/// A real server for a test, which ends with this object or with the test program.
class ServerProcess {
 public:
  ServerProcess(const std::vector<std::string>& command, int stop_signal);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

 private:
  pid_t id_;
  int stop_signal_;
};

std::uint16_t free_port();

/// Repeats a shell command until it succeeds; throws after half a minute.
void await_success(const std::string& command);

}  // namespace throttlegate::store
