#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "throttlegate/config/load.hpp"

namespace throttlegate::config {

using Words = std::vector<std::string>;

/// What follows this starts on line 3.
inline std::string with_addresses(const std::string& rest) {
  return "listen: 127.0.0.1:8080\nupstream: http://127.0.0.1:8000\n" + rest;
}

class Load : public testing::Test {
 protected:
  struct Case {
    std::string text;
    std::string position;
    std::string cause;
  };

  void SetUp() override {
    std::string name = testing::TempDir() + "config-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& text) {
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  Loaded load_text(const std::string& text, const Overrides& flags = {}) {
    return load(write("gate.yaml", text), flags);
  }

  const Config& valid(const std::string& text, const Overrides& flags = {}) {
    last_valid = load_text(text, flags);
    if (!last_valid.config) throw std::runtime_error(last_valid.errors.front());
    return *last_valid.config;
  }

  static void expect_one(const Words& messages, const Case& expected) {
    SCOPED_TRACE(expected.text.substr(0, 200) + "\n" + testing::PrintToString(messages));
    ASSERT_EQ(messages.size(), 1U);
    EXPECT_NE(messages[0].find(".yaml:" + expected.position + ":"), std::string::npos);
    EXPECT_NE(messages[0].find(expected.cause), std::string::npos) << expected.cause;
    EXPECT_NE(messages[0].find("; "), std::string::npos);
  }

  void expect_errors(std::initializer_list<Case> cases) {
    for (const Case& each : cases) expect_one(load_text(with_addresses(each.text)).errors, each);
  }

  std::filesystem::path folder;
  Loaded last_valid;
};

}  // namespace throttlegate::config
