#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>

#include "api/c_stream.h"
#include "base/arrow_status.h"
#include "base/threads/interrupt.h"
#include "bindings.h"

namespace calve::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

void DeleteStream(void* pointer) noexcept {
  const std::unique_ptr<ArrowArrayStream> stream(static_cast<ArrowArrayStream*>(pointer));
  ArrowArrayStreamRelease(stream.get());
}

BatchStream Counted(BatchStream next) {
  return [next = std::move(next)] {
    // A consumer that is never kept waiting would otherwise show no progress.
    CheckInterrupt();
    std::optional<Batch> batch = next();
    if (batch) CountProgress(batch->rows);
    return batch;
  };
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
  RowStream rows = std::exchange(rows_, {});
  rows.next = [next = Counted(std::move(rows.next)), failure = failure_] {
    try {
      return Released(next);
    } catch (const nb::python_error&) {
      *failure = std::current_exception();
      Fail(kInterrupted, "interrupted");
    } catch (const std::exception&) {
      *failure = std::current_exception();
      throw;
    }
  };
  return {new ArrowArrayStream(std::exchange(*api::ToCStream(std::move(rows)), {})), kStreamCapsule,
          DeleteStream};
}

void Stream::RethrowFailure() const {
  if (*failure_) std::rethrow_exception(std::exchange(*failure_, nullptr));
}

std::function<RowStream()> ImportStream(const nb::capsule& capsule) {
  const api::CStream stream =
      api::AdoptCStream(*Contents<ArrowArrayStream>(capsule, kStreamCapsule));
  return [stream] {
    RowStream rows = api::FromCStream(stream);
    rows.next = Counted(std::move(rows.next));
    return rows;
  };
}

ArrowSchemaPtr ImportSchema(const nb::capsule& capsule) {
  return Unwrap(arrow::ImportSchema(Contents<ArrowSchema>(capsule, "arrow_schema")));
}

}  // namespace calve::python
