#pragma once

#include <functional>
#include <stdexcept>

#include "base/text.h"

namespace calve::fuzz {

struct Input {
  // The file whose place it takes, if any.
  std::string file;
  // What is left without lengths, checksums and compression.
  Strings parts;
};
using Inputs = std::vector<Input>;

struct Target {
  std::string name;
  std::function<Inputs()> seeds;
  // Returns if the bytes were accepted, and throws an Error if they were refused. All else is a
  // fault.
  std::function<void(const std::string& file, const std::string& bytes)> run;
  // Puts the lengths, checksums and compression back.
  std::function<std::string(const Strings&)> pack = [](const Strings& parts) { return parts[0]; };
};
using Targets = std::vector<Target>;

Targets TableTargets();
Targets TextTargets();
Targets ServiceTargets();
Targets PayloadTargets();
Targets EncodedTargets();

inline void Require(bool holds, const std::string& complaint) {
  if (!holds) throw std::logic_error(complaint);
}

// For choices that must follow from the input, so that it can be replayed.
inline size_t Pick(const std::string& bytes, size_t choices) {
  return std::hash<std::string>()(bytes) % choices;
}

}  // namespace calve::fuzz
