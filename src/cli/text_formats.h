#pragma once

#include "columns/typed_rows.h"
#include "storage/storage.h"

namespace calve::cli {

// For people: columns as wide as their first rows need, with control characters escaped.
void WriteAligned(const columns::TypedRows& rows, storage::OutputFile& out);
// For people: rows of a section, a name and a value, with a heading for each section.
void WriteSections(const columns::TypedRows& rows, storage::OutputFile& out);
// RFC 4180, with nothing for null and "" for the empty string.
void WriteCsv(const columns::TypedRows& rows, storage::OutputFile& out);
void WriteJsonLines(const columns::TypedRows& rows, storage::OutputFile& out);

// The text with each control character escaped, so that it cannot steer a terminal.
std::string Printable(std::string_view text);

}  // namespace calve::cli
