#include "store/server_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "throttlegate/net/listener.hpp"

namespace throttlegate::store {

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "throttlegate-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

ServerProcess::ServerProcess(const std::vector<std::string>& command, int stop_signal) : stop_signal_(stop_signal) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  id_ = ::fork();
  if (id_ < 0) throw std::runtime_error("cannot start " + command.front());
  if (id_ > 0) return;
  ::prctl(PR_SET_PDEATHSIG, stop_signal);
  ::dup2(::open("/dev/null", O_WRONLY), STDOUT_FILENO);
  ::execvp(words.front(), words.data());
  ::_exit(127);
}

ServerProcess::~ServerProcess() {
  ::kill(id_, stop_signal_);
  ::waitpid(id_, nullptr, 0);
}

std::uint16_t free_port() { return net::listen({"127.0.0.1", 0}).value_or_throw().address.port; }

void await_success(const std::string& command) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (std::system((command + " >/dev/null 2>&1").c_str()) != 0) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("never succeeded: " + command);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace throttlegate::store
