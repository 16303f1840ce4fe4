#include "api/c_stream.h"

#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
#include <arrow/record_batch.h>

#include "base/arrow_status.h"

namespace calve::api {
namespace {

class Reader : public arrow::RecordBatchReader {
 public:
  explicit Reader(RowStream rows) : rows_(std::move(rows)) {}

  ArrowSchemaPtr schema() const override { return rows_.schema; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* out) override {
    if (!status_.ok()) return status_;
    try {
      const std::optional<Batch> batch = rows_.next();
      *out = batch ? columns::ToRecordBatch(*batch, rows_.schema) : nullptr;
    } catch (const std::exception& error) {
      status_ = arrow::Status::IOError(error.what());
      rows_.next = nullptr;
    }
    return status_;
  }

 private:
  RowStream rows_;
  arrow::Status status_;
};

}  // namespace

CStream AdoptCStream(ArrowArrayStream& stream) {
  if (ArrowArrayStreamIsReleased(&stream)) Fail(kInvalid, "the stream has been read already");
  return {new ArrowArrayStream(std::exchange(stream, {})), [](ArrowArrayStream* owned) {
            ArrowArrayStreamRelease(owned);
            delete owned;
          }};
}

RowStream FromCStream(const CStream& stream) {
  const auto reader = Unwrap(arrow::ImportRecordBatchReader(stream.get()));
  return {.schema = reader->schema(), .next = [reader]() -> std::optional<Batch> {
            const auto batch = Unwrap(reader->Next(), kQuery);
            return batch ? std::optional(columns::FromRecordBatch(*batch)) : std::nullopt;
          }};
}

CStream ToCStream(RowStream rows) {
  ArrowArrayStream stream{};
  Check(arrow::ExportRecordBatchReader(std::make_shared<Reader>(std::move(rows)), &stream));
  return AdoptCStream(stream);
}

}  // namespace calve::api
