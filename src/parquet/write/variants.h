#pragma once

#include "parquet/write/file_writer.h"

// Gives each file's variants the columns that suit its rows.
namespace calve::parquet {

bool HasVariants(const FileLayout& layout);
// Returns the layout in which each variant's type has the fields that store it.
std::unique_ptr<FileLayout> ShreddedLayout(const FileLayout& layout,
                                           std::span<const Batch> first_rows);
void ShredVariants(const FileLayout& shredded, Batch& batch);

}  // namespace calve::parquet
