#pragma once

#include "sync/mirror.h"

namespace calve::sync {

// The slot, and the position in its log, that a Source is as of.
using Place = std::pair<std::string, uint64_t>;

// Is told of each batch that is read from the source.
using OnRows = std::function<void(int64_t rows)>;

// Returns the column that `--cursor` names, if the mirror can be refreshed by it.
std::optional<Field> UsableCursor(const Mirror& mirror, const std::string& cursor);

// Makes the mirror equal to its source table, in one commit or none.
table::RowCounts Refresh(Source& source, Mirror& mirror, const std::string& cursor,
                         const std::optional<Place>& place, const OnRows& on_rows);

// Gives the source's rows exactly the types of `columns`, which they match by position.
BatchStream AsColumns(RowStream rows, const Fields& columns, const OnRows& on_rows);

}  // namespace calve::sync
