#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace calve::input {

// The options of read_csv. One that is left out is detected from the file, or has this default.
struct CsvOptions {
  std::string encoding;
  std::string delimiter;
  // These three are 0 for none. With no escape, a quote within quotes is doubled.
  char quote = '"';
  char escape = 0;
  char comment = 0;
  std::optional<int64_t> skip;
  // The lines of rows to leave out; -1 is the last row. Once this is given, no other line is
  // suspected of being totals or units.
  std::optional<std::vector<int64_t>> skip_lines;
  std::optional<bool> header;
  Strings names;
  bool normalizes_names = false;
  bool pads_with_nulls = false;
  bool ignores_errors = false;

  Strings null_texts;
  bool is_all_text = false;
  char decimal_mark = 0;
  std::string date_format;
  std::string timestamp_format;

  bool has_several_files = false;
  // Ends a message that advises skip or skip_lines, which could drop rows of the other files.
  const char* SkipCaveat() const {
    return has_several_files ? ". Lines are skipped in every file, so read this one by itself" : "";
  }
};

}  // namespace calve::input
