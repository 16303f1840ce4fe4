#pragma once

#include "base/fail.h"
#include "base/properties.h"
#include "base/runtime.h"
#include "storage/location.h"

namespace calve::storage {

// Where the table at `location` keeps its new files of a kind, "data" or "metadata". A relative
// path in its properties starts at the table.
inline std::string DirectoryFor(std::string_view kind, std::string_view location,
                                const Properties& properties) {
  const std::string path = GetText(properties, Format("write.{}.path", kind), kind);
  return path.starts_with('/') || !SchemeOf(path).empty() ? path : Child(location, path);
}

// A new name beside `location`, for a file that is renamed or deleted soon.
inline std::string DraftBeside(std::string_view location, Runtime& runtime) {
  return Child(Parent(location), Format(".{}.tmp", runtime.NewUuid()));
}

}  // namespace calve::storage
