#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/properties.h"
#include "base/runtime.h"

// Locations are paths or URIs. They are taken literally: nothing in them is ever unescaped.
namespace calve::storage {

// "s3" of "s3://bucket/key"; empty for a plain path.
std::string SchemeOf(std::string_view location);
bool IsLocal(std::string_view location);
// Returns "s3", "gs", "abfs" or "webhdfs" for any scheme of that store, such as s3a; otherwise "".
std::string_view StoreOf(std::string_view location);
// "bucket" of "s3://bucket/key".
std::string_view AuthorityOf(std::string_view location);
// What follows the scheme and authority, without a leading "./".
std::string_view PathPart(std::string_view location);

std::string Child(std::string_view directory, std::string_view name);
// Returns `name` as one segment of a path: unchanged if that is safe, else percent-encoded.
std::string PathSegment(std::string_view name);
std::string Parent(std::string_view location);
std::string BaseName(std::string_view location);

// Normalizes a location from a user so that metadata can record it. A local path becomes absolute.
std::string Absolute(std::string_view location);
// Returns the canonical form of a location, for prefix comparisons: it ends in a slash, links are
// resolved, and s3a:// becomes s3://. Returns nullopt for a location that engines could read in
// different ways, such as "s3://a/b/../c".
std::optional<std::string> CanonicalPrefix(std::string_view location);
// Returns whether `location` is at or below `prefix`, which must be a CanonicalPrefix.
bool IsInside(std::string_view location, std::string_view prefix);
// Returns whether both name the same file or directory, allowing for links and scheme aliases.
bool SameLocation(std::string_view a, std::string_view b);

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
