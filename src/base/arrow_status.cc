#include "base/arrow_status.h"

namespace calve::inline base {

void FailWithStatus(const arrow::Status& status, ErrorKind kind) {
  std::string_view text = status.message();
  const auto has = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  // Arrow's C interface has a limit on nesting of its own.
  if (text.starts_with("Recursion level"))
    Fail(kInvalid, "a type is nested more than 60 levels deep");
  if (status.IsOutOfMemory()) Fail(kNoSpace, "out of memory");
  if (has("offset overflow") || has("array cannot contain more than"))
    Fail(kind, "a column has more than 2 GiB in one batch of rows");
  if (has("unsupported format string")) Fail(kind, "a column has an Arrow type that calve lacks");
  if (has("Cannot import released")) Fail(kind, "the Arrow data has been read already");
  // The producer of a stream gives its reason between Arrow's name for the code and a traceback.
  for (const std::string_view code : {"Invalid: ", "IOError: ", "Unknown error: "}) {
    if (text.starts_with(code)) text.remove_prefix(code.size());
  }
  text = text.substr(0, text.find(". Detail: "));
  Fail(kind, "{}", text.empty() ? "the source of the rows failed, and gave no reason" : text);
}

}  // namespace calve::inline base
