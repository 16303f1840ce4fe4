#pragma once

#include <unistd.h>

#include <filesystem>

#include "base/fail.h"
#include "base/file.h"

namespace calve::fuzz {

// Stands in for a route's directory in the spool.
struct TemporaryDirectory {
  TemporaryDirectory() { std::filesystem::create_directories(path + "/dead"); }
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::string path = Format("{}/calve-fuzz-{}", File::TemporaryDirectory(), getpid());
};

}  // namespace calve::fuzz
