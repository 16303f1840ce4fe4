#include <orc/OrcFile.hh>

#include "base/time/calendar.h"
#include "files/formats/rowwise.h"

namespace calve::files {
namespace {

using columns::StoredField;

constexpr int64_t kRunRows = 2048;

class Input final : public orc::InputStream {
 public:
  explicit Input(std::shared_ptr<storage::InputFile> file) : file_(std::move(file)) {}

  uint64_t getLength() const override { return file_->Size(); }
  uint64_t getNaturalReadSize() const override { return kMiB; }
  void read(void* out, uint64_t length, uint64_t offset) override {
    file_->ReadAt(static_cast<int64_t>(offset), {static_cast<char*>(out), length});
  }
  const std::string& getName() const override { return name_; }

 private:
  const std::shared_ptr<storage::InputFile> file_;
  const std::string name_ = "the file";
};

// The library allocates whatever size a file states.
class CappedPool final : public orc::MemoryPool {
 public:
  char* malloc(uint64_t size) override {
    if (size > 1024 * kMiB) Fail(kUnsupported, "a part of it needs more than 1 GiB");
    return orc::getDefaultPool()->malloc(size);
  }
  void free(char* memory) override { orc::getDefaultPool()->free(memory); }
};

StoredField DescribeOrc(const orc::Type& type, int depth) {
  if (depth > kMostNesting)
    Fail(kUnsupported, "a column is nested more than {} levels deep", kMostNesting);
  StoredField field{.column = static_cast<int>(type.getColumnId())};
  if (type.hasAttributeKey("iceberg.id"))
    field.id = ParseNumber<int>(type.getAttributeValue("iceberg.id"));
  if (type.getKind() == orc::STRUCT) field.nesting = TypeId::kStruct;
  if (type.getKind() == orc::LIST) field.nesting = TypeId::kList;
  if (type.getKind() == orc::MAP) field.nesting = TypeId::kMap;
  for (uint64_t i = 0; field.nesting && i < type.getSubtypeCount(); ++i) {
    field.children.push_back(DescribeOrc(*type.getSubtype(i), depth + 1));
    if (field.nesting == TypeId::kStruct) field.children.back().name = type.getFieldName(i);
  }
  return field;
}

void Add(const orc::Type& type, const orc::ColumnVectorBatch& batch, uint64_t row, FieldSink& sink);

// The sinks are in the order of the struct's fields.
void AddFields(const orc::Type& type, const orc::ColumnVectorBatch& batch, uint64_t row,
               std::vector<FieldSink>& sinks) {
  const auto& fields = static_cast<const orc::StructVectorBatch&>(batch).fields;
  for (size_t i = 0; FieldSink& sink : sinks) {
    while (std::cmp_not_equal(type.getSubtype(i)->getColumnId(), sink.column())) ++i;
    Add(*type.getSubtype(i), *fields[i], row, sink);
  }
}

void AddItems(const orc::Type& type, const orc::DataBuffer<int64_t>& offsets,
              std::initializer_list<const orc::ColumnVectorBatch*> parts, uint64_t row,
              FieldSink& sink) {
  for (size_t i = 0; const orc::ColumnVectorBatch* part : parts) {
    for (int64_t item = offsets[row]; item < offsets[row + 1]; ++item)
      Add(*type.getSubtype(i), *part, item, sink.children()[i]);
    ++i;
  }
}

void AddNested(const orc::Type& type, const orc::ColumnVectorBatch& batch, uint64_t row,
               FieldSink& sink) {
  sink.Begin();
  if (type.getKind() == orc::STRUCT) {
    AddFields(type, batch, row, sink.children());
  } else if (type.getKind() == orc::LIST) {
    const auto& list = static_cast<const orc::ListVectorBatch&>(batch);
    AddItems(type, list.offsets, {list.elements.get()}, row, sink);
  } else {
    const auto& map = static_cast<const orc::MapVectorBatch&>(batch);
    AddItems(type, map.offsets, {map.keys.get(), map.elements.get()}, row, sink);
  }
  sink.End();
}

void AddDecimal(const orc::ColumnVectorBatch& batch, uint64_t row, FieldSink& sink) {
  if (const auto* narrow = dynamic_cast<const orc::Decimal64VectorBatch*>(&batch))
    return sink.AddDecimal(narrow->values[row], narrow->scale);
  const auto& wide = static_cast<const orc::Decimal128VectorBatch&>(batch);
  const orc::Int128 value = wide.values[row];
  sink.AddDecimal((Int128{value.getHighBits()} << 64) | value.getLowBits(), wide.scale);
}

void Add(const orc::Type& type, const orc::ColumnVectorBatch& batch, uint64_t row,
         FieldSink& sink) {
  if (row >= batch.numElements) Fail(kCorrupt, "the parts of a nested column disagree");
  if (batch.hasNulls && batch.notNull[row] == 0) return sink.AddNull();
  const auto integer = [&] { return static_cast<const orc::LongVectorBatch&>(batch).data[row]; };
  switch (type.getKind()) {
    case orc::BOOLEAN:
      return sink.AddBoolean(integer() != 0);
    case orc::BYTE:
    case orc::SHORT:
    case orc::INT:
    case orc::LONG:
      return sink.AddInteger(integer());
    case orc::DATE:
      return sink.AddNanos(Int128{integer()} * kSecondsPerDay * kNanosPerSecond);
    case orc::FLOAT:
    case orc::DOUBLE:
      return sink.AddFloating(static_cast<const orc::DoubleVectorBatch&>(batch).data[row],
                              type.getKind() == orc::FLOAT);
    case orc::DECIMAL:
      return AddDecimal(batch, row, sink);
    case orc::TIMESTAMP:
    case orc::TIMESTAMP_INSTANT: {
      const auto& times = static_cast<const orc::TimestampVectorBatch&>(batch);
      return sink.AddNanos((Int128{times.data[row]} * kNanosPerSecond) + times.nanoseconds[row]);
    }
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR:
    case orc::BINARY: {
      const auto& texts = static_cast<const orc::StringVectorBatch&>(batch);
      if (texts.length[row] < 0) Fail(kCorrupt, "a value has a negative length");
      return sink.AddBytes({texts.data[row], static_cast<size_t>(texts.length[row])});
    }
    default:
      sink.Require(sink.IsNested());
      AddNested(type, batch, row, sink);
  }
}

// The library's error for a missing file of a time zone has no public class.
auto NeedingTimeZones(const auto& read) {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    if (!std::string_view(error.what()).starts_with("Time zone file")) throw;
    Fail(kUnsupported, "its timestamps need the time zone database; install tzdata, or set TZDIR");
  }
}

class OrcFile final : public RowwiseFile {
 public:
  OrcFile(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
          std::map<int, Value> constants)
      : reader_(orc::createReader(
            std::make_unique<Input>(std::move(file)),
            orc::ReaderOptions().setMemoryPool(pool_).setErrorStream(no_warnings_))),
        schema_(DescribeOrc(reader_->getType(), 0).children, mapping, std::move(constants)) {
    if (reader_->getType().getKind() != orc::STRUCT) Fail(kCorrupt, "its rows are no structs");
    for (uint64_t i = 0; i < reader_->getNumberOfStripes(); ++i)
      AddRowGroup(static_cast<int64_t>(reader_->getStripe(i)->getNumberOfRows()));
    if (std::cmp_not_equal(FirstRow(row_groups()), reader_->getNumberOfRows()))
      Fail(kCorrupt, "its row counts disagree");
  }

  const columns::StoredSchema& schema() const override { return schema_; }

 private:
  // A row group is a stripe, read from its start: the library crashes if it seeks by a damaged
  // index.
  RunDecoder Decode(int row_group, std::vector<FieldSink>& columns) const override {
    std::list<uint64_t> ids;
    for (const FieldSink& column : columns) ids.push_back(column.column());
    const std::shared_ptr<orc::RowReader> rows =
        reader_->createRowReader(orc::RowReaderOptions().includeTypes(ids).range(
            reader_->getStripe(row_group)->getOffset(), 1));
    const std::shared_ptr<orc::ColumnVectorBatch> batch = rows->createRowBatch(kRunRows);
    return [rows, batch, &columns]() -> int64_t {
      if (!NeedingTimeZones([&] { return rows->next(*batch); })) return 0;
      for (uint64_t row = 0; row < batch->numElements; ++row)
        AddFields(rows->getSelectedType(), *batch, row, columns);
      return static_cast<int64_t>(batch->numElements);
    };
  }

  std::ostream no_warnings_{nullptr};
  CappedPool pool_;
  const std::unique_ptr<orc::Reader> reader_;
  const columns::StoredSchema schema_;
};

}  // namespace

std::unique_ptr<StoredRows> OpenOrc(std::shared_ptr<storage::InputFile> file,
                                    const NameMapping* mapping, std::map<int, Value> constants) {
  return std::make_unique<OrcFile>(std::move(file), mapping, std::move(constants));
}

}  // namespace calve::files
