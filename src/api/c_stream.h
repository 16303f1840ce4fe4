#pragma once

#include <memory>

#include "columns/batch.h"

struct ArrowArrayStream;

// Rows to and from Arrow's C stream interface.
namespace calve::api {

// Releases the stream with its last owner, unless a consumer has moved it out.
using CStream = std::shared_ptr<ArrowArrayStream>;

// Takes ownership of `stream`, and leaves the original marked as released.
CStream AdoptCStream(ArrowArrayStream& stream);
RowStream FromCStream(const CStream& stream);
// Once `rows` has thrown, the stream keeps failing with that message.
CStream ToCStream(RowStream rows);

}  // namespace calve::api
