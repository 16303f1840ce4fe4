#pragma once

#include <simdjson.h>

#include "columns/variant/variants.h"

// Makes variants of JSON, and changes no value. An integer becomes a long, and another number a
// double if that gives its digits back. Failing that it is a decimal, and beyond 38 digits, text.
namespace calve::columns {

// Fails with simdjson's error if the value is not JSON. Python's NaN and Infinity count as JSON.
void AddJson(simdjson::ondemand::value json, VariantBuilder& out);

}  // namespace calve::columns
