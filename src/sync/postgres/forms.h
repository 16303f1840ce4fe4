#pragma once

#include "input/database/driver.h"
#include "sync/source.h"

// The forms of PostgreSQL's columns. The last form of each is its text, so every value arrives.
namespace calve::sync::postgres {

// The settings under which PostgreSQL prints values as the forms expect, and lets a long read end.
// `is_local` limits them to the transaction.
std::string SettingsQuery(bool is_local);

// Returns the column in its form. The expression gives a value as PostgreSQL prints it, which is
// also how its log has it, and the decoder parses that.
input::SourceColumn TextColumn(const SourceColumn& column, const Forms& forms);
// The same for a binary COPY, which spares the common types the way through text.
input::SourceColumn CopyColumn(const SourceColumn& column, const Forms& forms);

bool TakeNextForm(const SourceColumn& column, Forms& forms);

}  // namespace calve::sync::postgres
