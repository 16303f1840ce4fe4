#pragma once

#include "base/fail.h"
#include "base/properties.h"
#include "base/runtime.h"
#include "storage/location.h"

namespace calve::storage {

// Returns the directory for new files of the table at `location`. `kind` is "data" or "metadata". A
// relative write.<kind>.path is resolved against the table's location.
inline std::string DirectoryFor(std::string_view kind, std::string_view location,
                                const Properties& properties) {
  const std::string path = GetText(properties, Format("write.{}.path", kind), kind);
  return path.starts_with('/') || !SchemeOf(path).empty() ? path : Child(location, path);
}

// Returns a unique name in the directory of `location`, for a file that is renamed or deleted soon.
inline std::string TemporaryBeside(std::string_view location, Runtime& runtime) {
  return Child(Parent(location), Format(".{}.tmp", runtime.NewUuid()));
}

}  // namespace calve::storage
