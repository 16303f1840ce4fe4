#pragma once

#include "ingest/config/config.h"
#include "ingest/spool/records.h"

// The columns that a route adds to each row, from the message that the row came in.
namespace calve::ingest {

// Returns the types of those that need one. The others' values speak for themselves.
Fields MessageColumnTypes(const RouteConfig& route);
// Adds the fragment's rows to `out` as JSON Lines, with those columns.
void AppendWithMessageColumns(const Fragment& fragment, const RouteConfig& route, std::string& out);
// Returns the fragments' rows, with those columns. The fragments must outlive the input.
input::JsonInput InputOf(std::span<const Fragment* const> fragments, const RouteConfig& route);
// Fails if repeating the message's columns in each row would take too much memory.
void CheckMessageColumns(const Fragment& fragment, const RouteConfig& route);

// Counts from 0. Kafka's topics have dots between their levels, and all others slashes.
std::optional<std::string> TopicLevelOf(const Fragment& message, size_t level);
// Returns text as it is. Other bytes, and text that could be taken for them, get "hex:" and their
// hex.
std::string AsText(std::string_view bytes);

}  // namespace calve::ingest
