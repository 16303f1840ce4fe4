#include "files/file_reader.h"

#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "base/arithmetic.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"
#include "columns/variant/variants.h"
#include "files/formats/stored_rows.h"

namespace calve::files {
namespace {

constexpr int64_t kBatchBytes = 16 * kMiB;
constexpr int64_t kMostBatchRows = 128 * kKiB;
// A few columns of so many rows stay in a core's cache until the query has used them.
constexpr int64_t kMostCompactRows = 8 * kKiB;

std::map<int, Value> ConstantsOf(const DataFile& file, const TableMetadata& table) {
  std::map<int, Value> constants = {{kFileColumnId, file.path}};
  const PartitionSpec& spec = table.SpecById(file.spec_id);
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    if (spec.fields[i].transform.kind == Transform::kIdentity)
      constants[spec.fields[i].source_id] = file.partition[i];
  }
  return constants;
}

// Returns the column with `first + row * step` in place of each null.
Column FillNulls(const Column& column, int64_t first, int64_t step) {
  std::vector<int64_t> values(column->length);
  const columns::Numbers<int64_t> stored(*column);
  for (int64_t i = 0; i < column->length; ++i)
    values[i] = columns::IsValid(*column, i) ? stored[i] : first + (i * step);
  return arrow::ArrayData::Make(column->type, column->length,
                                {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0);
}

Picks PicksOf(const arrow::Buffer& bits, int64_t kept) {
  Picks picks(kept);
  int32_t* out = picks.data();
  for (int64_t at = 0; at < bits.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bits.data() + at, std::min<int64_t>(8, bits.size() - at));
    for (; word != 0; word &= word - 1)
      *out++ = static_cast<int32_t>((at * 8) + std::countr_zero(word));
  }
  return picks;
}

// Takes out of `stored` the fields that `selected` leaves out of `whole`.
void Narrow(Type& stored, const Type& whole, const Type& selected) {
  std::erase_if(stored.fields, [&](const Field& field) {
    return MatchField(whole.fields, field.name) != nullptr &&
           MatchField(selected.fields, field.name) == nullptr;
  });
  for (Field& field : stored.fields) {
    if (const Field* kept = MatchField(selected.fields, field.name))
      Narrow(field.type, MatchField(whole.fields, field.name)->type, kept->type);
  }
}

// Returns the top-level column that contains this field, pruned to it, even if it was dropped.
Field ColumnFor(int field_id, const ReadContext& context) {
  Fields column = Project(context.schema, {field_id});
  if (column.empty()) column = Project(MetadataColumns(), {field_id});
  if (const Schema* older = column.empty() ? context.table->SchemaWith(field_id) : nullptr)
    column = Project(older->fields, {field_id});
  if (PositionsOf(column, field_id).empty())
    Fail(kCorrupt, "deletes go by column {}, which the table never had", field_id);
  return column[0];
}

}  // namespace

ReadContext::ReadContext(std::shared_ptr<const TableMetadata> table, Fields schema,
                         std::shared_ptr<Storage> storage)
    : table(std::move(table)),
      schema(std::move(schema)),
      storage(std::move(storage)),
      retyped(this->table->properties) {
  const std::string text = GetText(this->table->properties, kNameMappingProperty);
  if (!text.empty()) mapping = ParseNameMapping(text);
}

// Reads the columns of the filter and deletes first, and of the others only the rows that stay.
class FileReader::RowGroupReader {
 public:
  RowGroupReader(const FileReader& file, int row_group, const ReadRequest& request,
                 parquet::Candidates candidates)
      : file_(file),
        request_(request),
        filter_(std::move(candidates.residual)),
        ranges_(candidates.ranges.begin(), candidates.ranges.end()),
        first_position_(file.stored_->FirstRow(row_group)) {
    std::vector<WantedColumn> wanted;
    const auto add = [&](const Field& field) -> ColumnState& {
      const bool is_compact = request.is_compact && !request.delete_columns.contains(field.id);
      const Field stored = file.AsStored(field);
      wanted.push_back({.field = stored, .is_compact = is_compact && stored == field});
      return columns_.emplace_back(field, stored);
    };
    for (const Field& field : request.columns) add(field);
    for (const auto& [position, make] : request.sieves) columns_[position].sieve = make();
    // A predicate on a variant's path gets a column and an id of its own, or else is left out.
    const std::function<Expr(Expr)> resolve_paths = [&](Expr filter) {
      for (Expr& child : filter.children) child = resolve_paths(std::move(child));
      if (!filter.children.empty()) return expr::Combine(filter.op, std::move(filter.children));
      if (!filter.path) return filter;
      const Field part{.id = filter.field_id, .type = filter.type, .path = {{*filter.path}}};
      if (!file.stored_->HasAllAt(row_group, part)) return expr::Constant(true);
      const auto column = std::ranges::find_if(columns_, [&](const ColumnState& state) {
        return state.field.id == part.id && state.field.path == part.path &&
               state.field.type == part.type;
      });
      ColumnState& state = column != columns_.end() ? *column : add(part);
      state.filters_rows = true;
      filter.field_id = -1 - static_cast<int>(paths_.size());
      paths_[filter.field_id] = {&state, {0}};
      return filter;
    };
    filter_ = resolve_paths(std::move(filter_));
    std::set<int> ids = expr::FieldIdsOf(filter_);
    ids.insert(request.delete_columns.begin(), request.delete_columns.end());
    for (const int id : ids) {
      if (paths_.contains(id)) continue;
      const Field field = ColumnFor(id, file.context_);
      auto column = std::ranges::find(columns_, field, &ColumnState::field);
      ColumnState& state = column != columns_.end() ? *column : add(field);
      state.filters_rows = true;
      paths_[id] = {&state, PositionsOf({field}, id)};
    }
    open_ = file.stored_->Open(row_group, wanted);
    int64_t row_bytes = 1;
    for (size_t i = 0; ColumnState& state : columns_) {
      state.reader = open_.columns[i++].get();
      row_bytes += state.reader->BytesPerRow(ranges_.front().begin);
    }
    step_ = std::clamp<int64_t>(kBatchBytes / row_bytes, 1,
                                request.is_compact ? kMostCompactRows : kMostBatchRows);
  }

  std::optional<Batch> Next() {
    while (!ranges_.empty()) {
      CheckInterrupt();
      auto& [begin, end] = ranges_.front();
      const int64_t rows = std::min(step_, end - begin);
      if (open_.move_to) open_.move_to(begin, rows);
      Batch batch = ReadWindow(begin, rows);
      begin += rows;
      if (begin == end) ranges_.pop_front();
      if (batch.rows > 0) return batch;
    }
    return std::nullopt;
  }

 private:
  struct ColumnState {
    ColumnState(const Field& field, const Field& stored) : field(field) {
      if (stored == field) return;
      const Field whole{.name = field.name, .type = Primitive(TypeId::kVariant)};
      convert = columns::MakeExactConformer(*columns::ToArrowSchema({stored}),
                                            {field.path ? whole : field}, true);
    }

    Field field;
    ColumnReader* reader = nullptr;
    columns::Conformer convert;  // Set if the file has the column under another type and id.
    bool filters_rows = false;
    Sieve sieve;
    Column rows;
  };

  Column ReadColumn(ColumnState& state, int64_t first_row, int64_t rows) const {
    Column column = state.reader->Read(first_row, rows);
    try {
      if (state.convert) {
        column = state.convert({.rows = rows, .columns = {column}}).columns[0];
        return state.field.path ? columns::Extract(*column, state.field) : column;
      }
    } catch (const Error& error) {
      if (error.kind() != kInvalid) throw;
      // The remedy at the end is for those who write.
      const std::string_view reason = error.what();
      Fail(kUnsupported, "it was written while a column had another type: {}",
           reason.substr(0, reason.rfind("; ")));
    }
    const int64_t position = first_position_ + first_row;
    if (state.field.id == kPositionColumnId) return FillNulls(column, position, 1);
    if (state.field.id == kAddressColumnId)
      return FillNulls(column, request_.first_address + position, 1);
    if (const auto first_row_id = file_.file_.first_row_id) {
      if (state.field.id == kRowIdColumnId)
        return FillNulls(column, CheckedIncrement(*first_row_id, position + rows) - rows, 1);
      if (state.field.id == kLastUpdatedColumnId)
        return FillNulls(column, file_.sequence_number_, 0);
    }
    return column;
  }

  Mask SelectRows(int64_t first_row, int64_t rows) {
    for (ColumnState& state : columns_) {
      if (state.filters_rows) state.rows = ReadColumn(state, first_row, rows);
    }
    const columns::ColumnLookup lookup = [&](int id) {
      const auto& [state, positions] = paths_.at(id);
      return columns::Descend(state->rows, std::span(positions).subspan(1));
    };
    Mask mask(rows, 1);
    columns::ApplyFilter(filter_, lookup, mask);
    if (request_.drop_deleted) request_.drop_deleted(first_position_ + first_row, lookup, mask);
    return mask;
  }

  // Returns the column's picked rows. Without picks, it returns all of the window's.
  Column ReadPicked(ColumnState& state, int64_t first_row, int64_t rows,
                    std::span<const int32_t> picks) const {
    if (state.filters_rows) return picks.empty() ? state.rows : columns::Take(state.rows, picks);
    if (picks.empty()) return ReadColumn(state, first_row, rows);
    const int32_t spanned = picks.back() + 1 - picks[0];
    if (spanned == std::ssize(picks)) return ReadColumn(state, first_row + picks[0], spanned);
    if (!state.convert && FindField(MetadataColumns(), state.field.id) == nullptr) {
      if (Column picked = state.reader->Pick(first_row, picks)) return picked;
    }
    Picks within(picks.begin(), picks.end());
    for (int32_t& row : within) row -= picks[0];
    return columns::Take(ReadColumn(state, first_row + picks[0], spanned), within);
  }

  Batch ReadWindow(int64_t first_row, int64_t rows) {
    Batch batch{.rows = rows, .columns = std::vector<Column>(request_.columns.size())};
    Picks picks;
    if (filter_.op != expr::Op::kTrue || request_.drop_deleted) {
      const columns::BufferPtr bits = columns::PackBits(SelectRows(first_row, rows));
      batch.rows = arrow::internal::CountSetBits(bits->data(), 0, rows);
      if (batch.rows == 0) return {};
      if (batch.rows < rows) picks = PicksOf(*bits, batch.rows);
    }
    for (const auto& [position, make] : request_.sieves) {
      ColumnState& state = columns_[position];
      Picks passed =
          state.sieve(batch.columns[position] = ReadPicked(state, first_row, rows, picks));
      if (passed.empty()) return {};
      if (std::exchange(batch.rows, std::ssize(passed)) == std::ssize(passed)) continue;
      for (Column& column : batch.columns)
        column = column ? columns::Take(column, passed) : nullptr;
      if (!picks.empty())
        std::ranges::transform(passed, passed.begin(), [&](int32_t at) { return picks[at]; });
      picks = std::move(passed);
    }
    ParallelForIf(rows >= 4096 && request_.may_use_threads, batch.columns.size(), [&](size_t i) {
      if (!batch.columns[i]) batch.columns[i] = ReadPicked(columns_[i], first_row, rows, picks);
    });
    return batch;
  }

  const FileReader& file_;
  const ReadRequest& request_;
  Expr filter_;
  std::deque<parquet::RowRange> ranges_;  // The rows that are still to be read.
  int64_t first_position_;
  int64_t step_ = 0;
  OpenRowGroup open_;
  std::deque<ColumnState> columns_;  // The requested columns, then any others that filter rows.
  std::map<int, std::pair<ColumnState*, std::vector<int>>> paths_;  // By field id.
};

FileReader::FileReader(const ReadContext& context, DataFile file, int64_t sequence_number)
    : context_(context), file_(std::move(file)), sequence_number_(sequence_number) {
  static const std::map<std::string, OpenFormat*> kFormats = {
      {"parquet", OpenParquet}, {"orc", OpenOrc}, {"avro", OpenAvro}};
  const auto format = kFormats.find(Lower(file_.format));
  if (format == kFormats.end())
    Fail(kUnsupported, "{} is in the {} format, which is not supported", file_.path, file_.format);
  if (file_.key_metadata) Fail(kUnsupported, "{}: encryption is not supported", file_.path);
  WithParseContext(file_.path, [&] {
    const NameMapping* mapping = context.mapping ? &*context.mapping : nullptr;
    const std::shared_ptr<storage::InputFile> input =
        context.storage->Open(file_.path, file_.bytes);
    stored_ = format->second(input, mapping, ConstantsOf(file_, *context.table));
    // Some writers record a wrong row count or size, but if both are wrong this is another file.
    const int64_t rows = stored_->FirstRow(row_groups());
    if (file_.content == Content::kData && rows != file_.rows && input->Size() != file_.bytes)
      Fail(kCorrupt, "it has {} rows, but the table recorded {}", rows, file_.rows);
  });
}

FileReader::~FileReader() = default;

int FileReader::row_groups() const { return stored_->row_groups(); }

bool FileReader::Stores(int field_id) const {
  return stored_->schema().Find(field_id) != nullptr || RetypedVersionOf(field_id) != nullptr;
}

const Field* FileReader::RetypedVersionOf(int field_id) const {
  for (const int id : context_.retyped.OtherIdsOf(field_id)) {
    if (stored_->schema().Find(field_id) != nullptr) break;
    const Schema* schema =
        stored_->schema().Find(id) != nullptr ? context_.table->SchemaWith(id) : nullptr;
    if (schema != nullptr) return FindField(schema->fields, id);
  }
  return nullptr;
}

Field FileReader::AsStored(Field field) const {
  // Only Parquet has a variant's paths in columns of their own.
  if (field.path && (Lower(file_.format) != "parquet" || RetypedVersionOf(field.id) != nullptr))
    return AsStored({.id = field.id, .name = field.name, .type = Primitive(TypeId::kVariant)});
  if (context_.retyped.empty()) return field;
  if (const Field* other = RetypedVersionOf(field.id)) {
    Field stored{.id = other->id, .name = field.name, .type = other->type};
    const Field* whole = FindField(context_.schema, field.id);
    Narrow(stored.type, whole != nullptr ? whole->type : field.type, field.type);
    return stored;
  }
  for (Field& child : field.type.fields) {
    if (field.type.id == TypeId::kStruct) child = AsStored(std::move(child));
  }
  return field;
}

expr::Bounds FileReader::BoundsOf(int row_group, const Field& column) const {
  return WithParseContext(file_.path, [&] { return stored_->BoundsOf(row_group, column, file_); });
}

Value FileReader::ExtremeOf(int row_group, const Field& column, bool is_highest) const {
  return WithParseContext(file_.path,
                          [&] { return stored_->ExtremeOf(row_group, column, is_highest); });
}

std::optional<int64_t> FileReader::DictionarySize(int row_group, const Field& column) const {
  return WithParseContext(file_.path, [&] { return stored_->DictionarySize(row_group, column); });
}

BatchStream FileReader::Read(int row_group, const ReadRequest& request, int slice,
                             int slices) const {
  return WithParseContext(file_.path, [&]() -> BatchStream {
    parquet::Candidates candidates = stored_->Prune(row_group, request.filter, file_);
    const int64_t slice_rows = CeilDivide(stored_->Rows(row_group), slices);
    for (parquet::RowRange& range : candidates.ranges)
      range = {std::max(range.begin, slice * slice_rows),
               std::min(range.end, (slice + 1) * slice_rows)};
    std::erase_if(candidates.ranges, [](const auto& range) { return range.begin >= range.end; });
    if (candidates.ranges.empty()) return columns::StreamOf({});
    return [this, reader = std::make_shared<RowGroupReader>(*this, row_group, request,
                                                            std::move(candidates))] {
      return WithParseContext(file_.path, [&] { return reader->Next(); });
    };
  });
}

void FileReader::ReadAll(const ReadRequest& request, const Emit& emit) const {
  for (int row_group = 0; row_group < row_groups(); ++row_group) {
    const BatchStream next = Read(row_group, request);
    while (std::optional<Batch> batch = next())
      WithParseContext(file_.path, [&] { emit(std::move(*batch)); });
  }
}

}  // namespace calve::files
