#pragma once

#include "columns/typed_rows.h"
#include "storage/storage.h"

namespace calve::cli {

// Writes a table for people. Columns are as wide as their first rows need.
void WriteAligned(const TypedRows& rows, storage::OutputFile& out);
// Writes as much of such a table as a screen of this size holds, and says what it has left out.
void WriteFitted(const TypedRows& rows, size_t width, size_t height, storage::OutputFile& out);
// Writes rows of a section, a name and a value for people, with a heading for each section.
void WriteSections(const TypedRows& rows, storage::OutputFile& out);
// Writes the drawings that EXPLAIN gives in its second column, line by line.
void WritePlans(const TypedRows& rows, storage::OutputFile& out);
// Writes RFC 4180, with an empty field for null and "" for the empty string.
void WriteCsv(const TypedRows& rows, storage::OutputFile& out);
void WriteJsonLines(const TypedRows& rows, storage::OutputFile& out);

// The text with each control character escaped, so that it cannot steer a terminal.
std::string Printable(std::string_view text);

}  // namespace calve::cli
