#pragma once

#include <optional>
#include <string>
#include <string_view>

// Locations are paths or URIs. They are taken literally: nothing in them is ever unescaped.
namespace calve::storage {

// "s3" of "s3://bucket/key"; empty for a plain path.
std::string SchemeOf(std::string_view location);
bool IsLocal(std::string_view location);
// The schemes of one store are "s3", "gs", "abfs" or "webhdfs" here. Empty for any other.
std::string_view StoreOf(std::string_view location);
// "bucket" of "s3://bucket/key".
std::string_view AuthorityOf(std::string_view location);
// What follows the scheme and authority, without a leading "./".
std::string_view PathPart(std::string_view location);

std::string Child(std::string_view directory, std::string_view name);
// A name as one part of a path: as it is if that is safe, else escaped.
std::string PathSegment(std::string_view name);
std::string Parent(std::string_view location);
std::string BaseName(std::string_view location);

// A location as a user gave it, made fit to record: a local path becomes absolute.
std::string Absolute(std::string_view location);
// One spelling for each place, ending in a slash: with links followed, and s3a:// as s3://.
// Nothing for a location that engines could read in different ways, such as "s3://a/b/../c".
std::optional<std::string> PlaceOf(std::string_view location);
// Whether the location is that place, or lies within it.
bool IsInside(std::string_view location, std::string_view place);
// Whether both name the same place, despite links or another spelling of the scheme.
bool SamePlace(std::string_view a, std::string_view b);

}  // namespace calve::storage
