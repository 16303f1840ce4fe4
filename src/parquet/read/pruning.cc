#include "parquet/read/pruning.h"

#include <algorithm>
#include <set>

#include "parquet/bloom_filter.h"
#include "parquet/read/plain_values.h"
#include "parquet/read/variant_layout.h"
#include "storage/location.h"

namespace calve::parquet {
namespace {

std::optional<int> ColumnOf(const StoredFile& stored_file, int id) {
  const StoredField* field = stored_file.schema().Find(id);
  // The lineage columns hold null for "inherited", which is not what a filter sees.
  if (field == nullptr || field->nesting || FindField(MetadataColumns(), id) != nullptr)
    return std::nullopt;
  return field->column;
}

std::optional<int> ColumnOf(const StoredFile& stored_file, int row_group, const Field& field) {
  if (!field.path) return ColumnOf(stored_file, field.id);
  const StoredField* variant = stored_file.schema().root().Child(field.id);
  const auto leaf = variant != nullptr
                        ? FindTypedLeaf(stored_file.footer(), row_group, *variant, field.path->keys)
                        : std::nullopt;
  return leaf && leaf->is_complete && leaf->type == field.type ? std::optional(leaf->field->column)
                                                               : std::nullopt;
}

// A test for null needs no bounds, so its field gets no type.
Field FieldOf(const Expr& predicate) {
  return {.id = predicate.field_id,
          .type = predicate.values.empty() ? Type{} : predicate.type,
          .path = predicate.path ? std::optional(VariantPath{*predicate.path}) : std::nullopt};
}

expr::Bounds Decode(const StoredBounds& stored, const Footer& footer, int column,
                    const Field& field, const DataFile& file) {
  const ColumnStats* stats = file.StatsOf(field.id);
  // A manifest does not count the NaNs in a variant.
  const bool has_no_nans =
      field.path ? footer.IsByCalve() && stored.lower : stats != nullptr && stats->nans == 0;
  expr::Bounds bounds{.may_have_values = !stored.only_nulls,
                      .may_have_nulls = stored.may_have_nulls,
                      .may_have_nans = !stored.only_nulls && !has_no_nans,
                      .box = stored.box};
  if (!field.type.IsScalar() || (!stored.lower && !stored.upper)) return bounds;
  const PlainValues values(footer.column(column), field);
  if (stored.lower) bounds.lower = values.Bound(*stored.lower);
  if (stored.upper) bounds.upper = values.Bound(*stored.upper);
  return bounds;
}

// Returns the only bytes that can stand for the value in the column, or nullopt if that is not
// sure. Floating-point numbers have several zeros and NaNs.
std::optional<std::string> PlainOf(const Value& value, const Type& type,
                                   const StoredColumn& column) {
  if (const auto* bytes = std::get_if<std::string>(&value))
    return column.physical >= Physical::kByteArray ? std::optional(*bytes) : std::nullopt;
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* unscaled = std::get_if<Int128>(&value);
  if ((integer == nullptr && unscaled == nullptr) || column.scale.value_or(0) != type.scale ||
      (type.IsTemporal() && column.nanos_per_tick != type.NanosPerTick()))
    return std::nullopt;
  const Int128 number = integer != nullptr ? *integer : *unscaled;
  if (column.physical == Physical::kInt32 || column.physical == Physical::kInt64)
    return std::string(BytesOf(number).substr(0, column.physical == Physical::kInt32 ? 4 : 8));
  if (column.physical != Physical::kFixed || column.length > int{sizeof number})
    return std::nullopt;
  return BigEndianBytes(number, column.length);
}

bool BloomFilterRulesOut(const StoredFile& stored_file, int row_group, const Expr& predicate) {
  const auto column = predicate.op == expr::Op::kIn
                          ? ColumnOf(stored_file, row_group, FieldOf(predicate))
                          : std::nullopt;
  if (!column) return false;
  const auto offset = stored_file.footer().BloomFilterOffset(row_group, *column);
  if (!offset) return false;
  std::vector<uint64_t> hashes;
  for (const Value& value : predicate.values) {
    const auto plain = PlainOf(value, predicate.type, stored_file.footer().column(*column));
    if (!plain) return false;
    hashes.push_back(BloomHashOf(*plain));
  }
  return !MayHaveAny(stored_file.file(), *offset, hashes);
}

// Gives `visit` the header of each page of a column that does not repeat, until it returns false.
// Returns whether it has seen them all.
bool VisitHeaders(const StoredFile& stored_file, int row_group, int column,
                  const std::function<bool(const PageHeader&, int64_t first_row)>& visit) {
  const Footer& footer = stored_file.footer();
  // Without a size, it does not read ahead.
  PageReader reader(stored_file.file(), {.offset = footer.ChunkOf(row_group, column).offset});
  for (int64_t row = 0, others = 0; row < footer.Rows(row_group);) {
    const PageHeader& header = reader.Next();
    const bool has_rows =
        (header.type == PageType::kData || header.type == PageType::kDataV2) && header.values > 0;
    if ((!has_rows && (header.type != PageType::kDictionary || ++others > 1)) ||
        !visit(header, row))
      return false;
    if (has_rows) row += header.values;
  }
  return true;
}

// Returns nothing unless the first page has bounds in its header.
std::vector<StoredBounds> BoundsInHeaders(const StoredFile& stored_file, int row_group,
                                          int column) {
  std::vector<StoredBounds> pages;
  const auto add = [&](const PageHeader& header, int64_t row) {
    if (header.type == PageType::kDictionary) return true;
    pages.push_back({.first_row = row, .lower = header.lower, .upper = header.upper});
    return pages[0].lower.has_value();
  };
  const bool are_trusted = stored_file.footer().ChunkBounds(row_group, column).lower.has_value();
  return are_trusted && VisitHeaders(stored_file, row_group, column, add)
             ? pages
             : std::vector<StoredBounds>();
}

}  // namespace

Value ExtremeOf(const StoredFile& stored_file, int row_group, const Field& field, bool is_highest) {
  // The bounds of floating-point numbers leave out NaN, and may have either sign for zero.
  const auto column = field.type.IsFloating() ? std::nullopt : ColumnOf(stored_file, field.id);
  if (!column || !stored_file.footer().ChunkBounds(row_group, *column).are_exact) return {};
  const expr::Bounds bounds = BoundsOf(stored_file, row_group, field, {});
  return is_highest ? bounds.upper : bounds.lower;
}

expr::Bounds BoundsOf(const StoredFile& stored_file, int row_group, const Field& field,
                      const DataFile& file) {
  const auto column = ColumnOf(stored_file, row_group, field);
  if (!column) return {};
  const Footer& footer = stored_file.footer();
  return Decode(footer.ChunkBounds(row_group, *column), footer, *column, field, file);
}

std::optional<int64_t> DictionarySize(const StoredFile& stored_file, int row_group,
                                      const Field& field) {
  std::optional<int64_t> size;
  const auto uses_dictionary = [&](const PageHeader& header, int64_t) {
    if (header.type == PageType::kDictionary) size = header.values;
    return header.type == PageType::kDictionary || header.encoding == Encoding::kRleDictionary ||
           header.encoding == Encoding::kPlainDictionary;
  };
  const auto column = ColumnOf(stored_file, field.id);
  return column && VisitHeaders(stored_file, row_group, *column, uses_dictionary) ? size
                                                                                  : std::nullopt;
}

bool HasAllAt(const StoredFile& stored_file, int row_group, const Field& part) {
  return ColumnOf(stored_file, row_group, part).has_value();
}

Candidates Prune(const StoredFile& stored_file, int row_group, const Expr& filter,
                 const DataFile& file) {
  const Footer& footer = stored_file.footer();
  Expr residual = expr::Residual(filter, [&](const Expr& predicate) {
    return BoundsOf(stored_file, row_group, FieldOf(predicate), file);
  });
  residual = expr::Residual(residual, [&](const Expr& predicate) {
    const bool may_match = !BloomFilterRulesOut(stored_file, row_group, predicate);
    return expr::Bounds{.may_have_values = may_match, .may_have_nans = may_match};
  });

  // Pages of different columns end at different rows, so each stretch between two ends is judged.
  std::map<int, std::vector<StoredBounds>> pages;
  std::set<int64_t> ends = {footer.Rows(row_group)};
  std::map<const Expr*, int> columns;
  const std::function<void(const Expr&)> load_pages = [&](const Expr& part) {
    std::ranges::for_each(part.children, load_pages);
    const auto column =
        part.IsPredicate() ? ColumnOf(stored_file, row_group, FieldOf(part)) : std::nullopt;
    if (!column) return;
    columns[&part] = *column;
    const auto [entry, is_new] = pages.try_emplace(*column);
    if (!is_new) return;
    std::vector<StoredBounds>& own = entry->second;
    own = footer.PageBounds(stored_file.file(), row_group, *column);
    // In an object store, each header would take a request.
    if (own.empty() && storage::IsLocal(file.path))
      own = BoundsInHeaders(stored_file, row_group, *column);
    for (const StoredBounds& page : own) ends.insert(page.first_row);
  };
  load_pages(residual);
  std::vector<RowRange> ranges;
  for (int64_t begin = 0; const int64_t end : ends) {
    const auto bounds_here = [&](const Expr& predicate) {
      const auto column = columns.find(&predicate);
      if (column == columns.end() || pages[column->second].empty()) return expr::Bounds{};
      const auto page =
          std::ranges::upper_bound(pages[column->second], begin, {}, &StoredBounds::first_row) - 1;
      return Decode(*page, footer, column->second, FieldOf(predicate), file);
    };
    if (begin < end && expr::MayMatch(residual, bounds_here)) {
      if (ranges.empty() || ranges.back().end != begin) ranges.push_back({.begin = begin});
      ranges.back().end = end;
    }
    begin = end;
  }
  return {.residual = std::move(residual), .ranges = std::move(ranges)};
}

}  // namespace calve::parquet
