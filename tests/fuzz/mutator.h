#pragma once

#include <random>

#include "target.h"

namespace calve::fuzz {

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  size_t Below(size_t end) { return end == 0 ? 0 : random_() % end; }
  // One of the corpus with a few changes.
  Input Next(const Inputs& corpus);
  void ChangeBytes(std::string& bytes, std::string_view donor);

 private:
  void ChangeToken(std::string& text, std::string_view donor);
  int64_t Near(int64_t number);
  std::string_view AnyToken(std::string_view text);

  std::mt19937_64 random_;
};

}  // namespace calve::fuzz
