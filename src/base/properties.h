#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace calve::inline base {

// Settings of a table, catalog or store, under their Iceberg or PyIceberg names.
using Properties = std::map<std::string, std::string, std::less<>>;

std::string GetText(const Properties& properties, std::string_view key,
                    std::string_view fallback = "");
int64_t GetInteger(const Properties& properties, std::string_view key, int64_t fallback);
bool GetFlag(const Properties& properties, std::string_view key, bool fallback);

// Returns an environment variable, or "" if it is not set.
std::string GetVariable(const char* name);

// Merges two sets of properties. Where both have a key, `overrides` wins.
Properties Overlay(const Properties& base, Properties overrides);

}  // namespace calve::inline base
