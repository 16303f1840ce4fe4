#pragma once

#include "base/runtime.h"
#include "format/metadata.h"
#include "parquet/write/file_writer.h"

// What a table's write.* properties mean for its new files.
namespace calve::files {

parquet::FileLayout LayoutFor(const Fields& fields, const Properties& properties);

// Warns of each property that asks for what calve does not do, once in a process for each table.
void WarnOfIgnoredProperties(const TableMetadata& table, Runtime& runtime);

}  // namespace calve::files
