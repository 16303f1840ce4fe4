#include "streams.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/record_batch.h>

#include "base/arrow_status.h"

namespace calve::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

class Reader : public arrow::RecordBatchReader {
 public:
  Reader(RowStream rows, std::shared_ptr<std::exception_ptr> failure)
      : rows_(std::move(rows)), failure_(std::move(failure)) {}

  ArrowSchemaPtr schema() const override { return rows_.schema; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* out) override {
    if (!status_.ok()) return status_;
    try {
      const std::optional<Batch> batch = Released(rows_.next);
      *out = batch ? ToRecordBatch(*batch, rows_.schema) : nullptr;
    } catch (const nb::python_error&) {
      Stop("interrupted");
    } catch (const std::exception& error) {
      Stop(error.what());
    }
    return status_;
  }

 private:
  void Stop(const char* message) {
    *failure_ = std::current_exception();
    status_ = arrow::Status::IOError(message);
    rows_.next = nullptr;
  }

  RowStream rows_;
  std::shared_ptr<std::exception_ptr> failure_;
  arrow::Status status_;
};

void DeleteStream(void* pointer) noexcept {
  const std::unique_ptr<ArrowArrayStream> stream(static_cast<ArrowArrayStream*>(pointer));
  ArrowArrayStreamRelease(stream.get());
}

template <class T>
T* Contents(const nb::capsule& capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<T*>(pointer);
}

}  // namespace

nb::capsule Stream::Export() {
  if (!rows_.next) Fail(kInvalid, "the stream has been read already");
  auto stream = std::make_unique<ArrowArrayStream>();
  Check(arrow::ExportRecordBatchReader(std::make_shared<Reader>(std::exchange(rows_, {}), failure_),
                                       stream.get()));
  return {stream.release(), kStreamCapsule, DeleteStream};
}

void Stream::RethrowFailure() const {
  if (*failure_) std::rethrow_exception(std::exchange(*failure_, nullptr));
}

std::function<RowStream()> ImportStream(const nb::capsule& capsule) {
  const std::shared_ptr<ArrowArrayStream> stream(new ArrowArrayStream(), DeleteStream);
  auto* given = Contents<ArrowArrayStream>(capsule, kStreamCapsule);
  if (ArrowArrayStreamIsReleased(given)) Fail(kInvalid, "the stream has been read already");
  ArrowArrayStreamMove(given, stream.get());
  return [stream] {
    const auto reader = Unwrap(arrow::ImportRecordBatchReader(stream.get()));
    return RowStream{.schema = reader->schema(), .next = [reader]() -> std::optional<Batch> {
                       const auto batch = Unwrap(reader->Next(), kQuery);
                       return batch ? std::optional(FromRecordBatch(*batch)) : std::nullopt;
                     }};
  };
}

ArrowSchemaPtr ImportSchema(const nb::capsule& capsule) {
  return Unwrap(arrow::ImportSchema(Contents<ArrowSchema>(capsule, "arrow_schema")));
}

}  // namespace calve::python
