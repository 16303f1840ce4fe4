#pragma once

#include <exception>
#include <memory>

#include "calls.h"
#include "columns/batch.h"

// Rows cross as Arrow C streams, in the capsules of Arrow's Python protocol.
namespace calve::python {

// Rows for one consumer.
class Stream {
 public:
  explicit Stream(RowStream rows) : rows_(std::move(rows)) {}

  nb::capsule Export();
  // A C stream passes on only the text of an error. This throws the error itself, if there was one.
  void RethrowFailure() const;

 private:
  RowStream rows_;
  std::shared_ptr<std::exception_ptr> failure_ = std::make_shared<std::exception_ptr>();
};

// Takes the stream out of its capsule. Call the returned function once, without the GIL.
std::function<RowStream()> ImportStream(const nb::capsule& capsule);
ArrowSchemaPtr ImportSchema(const nb::capsule& capsule);

}  // namespace calve::python
