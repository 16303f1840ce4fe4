#include "files/formats/stored_rows.h"

namespace calve::files {
namespace {

struct ParquetColumn final : ColumnReader {
  ParquetColumn(const parquet::StoredFile& file, int row_group, const WantedColumn& wanted)
      : reader(file, row_group, wanted.field, wanted.is_compact) {}

  int64_t BytesPerRow(int64_t first_row) override { return reader.BytesPerRow(first_row); }
  Column Read(int64_t first_row, int64_t rows) override { return reader.Read(first_row, rows); }
  Column Pick(int64_t first_row, std::span<const int32_t> rows) override {
    return reader.can_pick() ? reader.Pick(first_row, rows) : nullptr;
  }

  parquet::FieldReader reader;
};

class ParquetFile final : public StoredRows {
 public:
  ParquetFile(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
              std::map<int, Value> constants)
      : file_(std::move(file), mapping, std::move(constants)) {}

  const columns::StoredSchema& schema() const override { return file_.schema(); }
  int row_groups() const override { return file_.footer().row_groups(); }
  int64_t FirstRow(int row_group) const override { return file_.footer().FirstRow(row_group); }

  OpenRowGroup Open(int row_group, const std::vector<WantedColumn>& columns) const override {
    OpenRowGroup open;
    std::vector<storage::ByteRange> chunks;
    for (const WantedColumn& wanted : columns) {
      auto column = std::make_unique<ParquetColumn>(file_, row_group, wanted);
      column->reader.AddRanges(chunks);
      open.columns.push_back(std::move(column));
    }
    open.prefetched = file_.file().Prefetch(chunks);
    return open;
  }

  parquet::Candidates Prune(int row_group, const Expr& filter,
                            const DataFile& file) const override {
    return parquet::Prune(file_, row_group, filter, file);
  }
  expr::Bounds BoundsOf(int row_group, const Field& column, const DataFile& file) const override {
    return parquet::BoundsOf(file_, row_group, column, file);
  }
  bool HasAllAt(int row_group, const Field& part) const override {
    return parquet::HasAllAt(file_, row_group, part);
  }
  Value ExtremeOf(int row_group, const Field& column, bool is_highest) const override {
    return parquet::ExtremeOf(file_, row_group, column, is_highest);
  }
  std::optional<int64_t> DictionarySize(int row_group, const Field& column) const override {
    return parquet::DictionarySize(file_, row_group, column);
  }

 private:
  parquet::StoredFile file_;
};

}  // namespace

std::unique_ptr<StoredRows> OpenParquet(std::shared_ptr<storage::InputFile> file,
                                        const NameMapping* mapping,
                                        std::map<int, Value> constants) {
  return std::make_unique<ParquetFile>(std::move(file), mapping, std::move(constants));
}

}  // namespace calve::files
