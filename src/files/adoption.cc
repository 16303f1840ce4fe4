#include "files/adoption.h"

#include <simdjson.h>

#include <algorithm>

#include "base/threads/interrupt.h"
#include "columns/column.h"
#include "format/manifest/avro.h"
#include "parquet/read/field_reader.h"
#include "parquet/read/pandas_index.h"
#include "parquet/read/plain_values.h"

namespace calve::files {
namespace {

using parquet::StoredField;

// What the footer says of one column in all row groups.
struct Totals {
  ColumnStats counts{.bytes = 0, .values = 0, .nulls = 0};
  Value lower;
  Value upper;
};

bool IsUsableBound(const Value& bound, const Type& type) {
  return !IsNull(bound) && !IsNan(bound) &&
         (type.id != TypeId::kString || simdjson::validate_utf8(std::get<std::string>(bound)));
}

Totals TotalsOf(const parquet::Footer& footer, int column, const Field& field) {
  Totals totals;
  ColumnStats& counts = totals.counts;
  bool has_bounds = field.type.IsScalar();
  for (int group = 0; group < footer.row_groups(); ++group) {
    const parquet::Chunk chunk = footer.ChunkOf(group, column);
    const parquet::StoredBounds stored = footer.ChunkBounds(group, column);
    counts.bytes = counts.bytes.value_or(0) + chunk.bytes;
    counts.values = counts.values.value_or(0) + chunk.values;
    if (chunk.values == 0) continue;
    counts.nulls =
        counts.nulls && stored.nulls ? std::optional(*counts.nulls + *stored.nulls) : std::nullopt;
    if (stored.only_nulls || !has_bounds) continue;
    const parquet::PlainValues plain(footer.column(column), field);
    Value lower = stored.lower ? plain.Bound(*stored.lower) : Value();
    Value upper = stored.upper ? plain.Bound(*stored.upper) : Value();
    has_bounds = IsUsableBound(lower, field.type) && IsUsableBound(upper, field.type);
    if (IsNull(totals.lower) || Compare(lower, totals.lower) < 0) totals.lower = std::move(lower);
    if (IsNull(totals.upper) || Compare(upper, totals.upper) > 0) totals.upper = std::move(upper);
  }
  if (!has_bounds) totals.lower = totals.upper = {};
  // Parquet's bounds may have either sign for zero, but Java orders -0.0 before 0.0.
  if (totals.lower == Value(0.0)) totals.lower = -0.0;
  if (totals.upper == Value(0.0)) totals.upper = 0.0;
  return totals;
}

const MappedField* FindName(const NameMapping& mapping, const std::string& name) {
  const auto found = std::ranges::find_if(
      mapping, [&](const MappedField& each) { return std::ranges::count(each.names, name) > 0; });
  return found != mapping.end() ? &*found : nullptr;
}

}  // namespace

// The work on one file.
class Adopter::Inspection {
 public:
  Inspection(const Adopter& adopter, storage::InputFile& input)
      : adopter_(adopter), footer_(input), spelling_(adopter.columns_) {
    Match(footer_.fields(), 0, TypeId::kStruct, spelling_, adopter.mapping_, "");
    file_ = {.spec_id = adopter.table_->default_spec_id,
             .rows = footer_.FirstRow(footer_.row_groups()),
             .bytes = input.Size()};
    for (size_t i = 0; i < adopter.leaves_.size(); ++i) {
      const auto found = totals_.find(adopter.leaves_[i].id);
      if (found == totals_.end()) continue;
      const auto& [counts, lower, upper] = found->second;
      adopter.metrics_.Add(i, counts, lower, upper, file_);
    }
    for (int group = 0; group < footer_.row_groups() && !totals_.empty(); ++group)
      file_.split_offsets.push_back(footer_.ChunkOf(group, 0).offset);
    // Engines split a file by these, so offsets that make no sense are worse than none.
    if (std::ranges::adjacent_find(file_.split_offsets, std::greater_equal()) !=
        file_.split_offsets.end())
      file_.split_offsets.clear();
  }

  const DataFile& file() const { return file_; }

  AdoptedFile Finish(const std::shared_ptr<storage::InputFile>& input,
                     const std::map<int, Value>& in_path) {
    const std::vector<PartitionField>& spec = adopter_.table_->DefaultSpec().fields;
    if (const auto index = parquet::NamedRangeIndexOf(footer_)) {
      Fail(kInvalid,
           "only a note of pandas has the values of its index '{}', which engines would not see; "
           "export the rows instead",
           index->name);
    }
    std::set<int> constants;
    for (const PartitionField& field : spec) {
      file_.partition.push_back(PartitionValue(field, input, in_path));
      if (field.transform.kind != Transform::kIdentity) continue;
      constants.insert(field.source_id);
      const auto given = in_path.find(field.source_id);
      if (given != in_path.end() && file_.rows > 0 && !IsNull(given->second) &&
          KeyOf({given->second}) != KeyOf({file_.partition.back()}))
        Fail(kInvalid, "its rows and its directory have different values for '{}'", field.name);
    }
    for (const auto& [id, value] : in_path) {
      if (totals_.contains(id) || constants.contains(id)) continue;
      Fail(kInvalid,
           "only its directory has the value of '{}', which would be lost, as the table is not "
           "partitioned by that column",
           PathOf(adopter_.columns_, id));
    }
    for (const int id : missing_) {
      if (!in_path.contains(id) || IsNull(in_path.at(id)))
        Fail(kInvalid, "it lacks the required column '{}'", PathOf(adopter_.columns_, id));
    }
    return {std::move(file_), is_respelt_ ? std::optional(std::move(spelling_)) : std::nullopt};
  }

 private:
  // Pairs the stored fields of a struct, list or map with the table's, and checks each pair.
  // `definition` is the level at which all of them would be there, if all were required.
  void Match(const std::vector<StoredField>& all_stored, int definition, TypeId parent,
             Fields& fields, const NameMapping& mapping, const std::string& prefix) {
    std::set<int> found;
    for (const StoredField& stored : all_stored) {
      const bool is_named = parent == TypeId::kStruct;
      Field& field = is_named ? FieldFor(stored, fields, mapping, prefix)
                              : fields.at(&stored - all_stored.data());
      const std::string path = prefix + field.name;
      if (!found.insert(field.id).second) Fail(kInvalid, "two of its columns are '{}'", path);
      if (has_ids_ && stored.id != field.id)
        Fail(kInvalid, "its field id for '{}' is not the table's", path);
      CheckType(stored, field, path);
      const Totals totals = TotalsOf(footer_, stored.column, HasNullType(stored) ? Field{} : field);
      if (field.required && stored.definition > definition && totals.counts.nulls != 0)
        Fail(kInvalid, "column '{}' is required, but the file may have nulls in it", path);
      if (!stored.nesting) totals_[field.id] = totals;
      const auto entry = std::ranges::find(mapping, std::optional(field.id), &MappedField::id);
      if (!stored.is_variant)
        Match(stored.children, stored.definition + (stored.nesting == TypeId::kStruct ? 0 : 1),
              field.type.id, field.type.fields, entry != mapping.end() ? entry->fields : kNoMapping,
              path + ".");
      if (has_ids_ || FindName(mapping, is_named ? stored.name : field.name) != nullptr) continue;
      is_respelt_ = true;
      if (is_named) respellings_[&field] = stored.name;
    }
    for (Field& field : fields) {
      if (field.required && field.initial_default.empty() && !found.contains(field.id))
        missing_.push_back(field.id);
      if (const auto name = respellings_.extract(&field)) field.name = name.mapped();
    }
  }

  Field& FieldFor(const StoredField& stored, Fields& fields, const NameMapping& mapping,
                  const std::string& prefix) const {
    const std::string path = prefix + stored.name;
    const Field* named = MatchField(fields, stored.name);
    const MappedField* mapped = FindName(mapping, stored.name);
    constexpr int kNone = -1;
    int id = named != nullptr ? named->id : kNone;
    if (mapped != nullptr) id = mapped->id.value_or(kNone);
    if (has_ids_) id = stored.id.value_or(kNone);
    const auto field = std::ranges::find(fields, id, &Field::id);
    if (field == fields.end() && named == nullptr) {
      Fail(kInvalid, "the table has no column '{}'{}", path,
           Suggestion(stored.name, NamesOf(fields)));
    }
    if (has_ids_ && (field == fields.end() || !WasCalled(field->id, stored.name))) {
      Fail(kInvalid,
           "its field id for '{}' is not the table's, so it may be another table's file; export "
           "its rows instead",
           path);
    }
    if (!has_ids_ && named != nullptr && named->id != id) {
      Fail(kInvalid,
           "the table's name mapping gives '{}' to an earlier column of that name; export the "
           "file's rows instead",
           path);
    }
    return *field;
  }

  // Some writers store names as Avro escapes them.
  bool WasCalled(int id, const std::string& name) const {
    return std::ranges::any_of(adopter_.table_->schemas, [&](const Schema& schema) {
      const Field* field = FindField(schema.fields, id);
      return field != nullptr && (avro::EscapeName(field->name) == name ||
                                  MatchField({{.name = field->name}}, name) != nullptr);
    });
  }

  bool HasNullType(const StoredField& stored) const {
    return !stored.nesting && footer_.TypeOf(stored.column).id == TypeId::kUnknown;
  }

  void CheckType(const StoredField& stored, const Field& field, const std::string& path) const {
    const Type type = stored.nesting
                          ? Type{.id = stored.is_variant ? TypeId::kVariant : *stored.nesting}
                          : footer_.TypeOf(stored.column);
    // Java reads the bits of an unsigned number as signed.
    if (!stored.nesting && footer_.column(stored.column).is_unsigned && type.id != TypeId::kInt) {
      Fail(kInvalid,
           "column '{}' is unsigned, which other engines would misread; export the rows instead",
           path);
    }
    if (HasNullType(stored) && field.type.id != TypeId::kUnknown) {
      Fail(
          kInvalid,
          "column '{}' has Parquet's type for nothing but nulls, which readers do not take for {}; "
          "export the rows instead",
          path, ToString(field.type));
    }
    const bool fits = stored.nesting         ? type.id == field.type.id
                      : type.name == "int96" ? field.type.IsTimestamp()
                                             : ReadsAs(type, field.type);
    if (fits) return;
    Fail(kInvalid, "column '{}' is {} in the file, but the table needs {}; export the rows instead",
         path, stored.nesting ? Split(ToString(type), '<')[0] : ToString(type),
         ToString(field.type));
  }

  Value PartitionValue(const PartitionField& field,
                       const std::shared_ptr<storage::InputFile>& input,
                       const std::map<int, Value>& in_path) const {
    const Transform& transform = field.transform;
    if (transform.kind == Transform::kVoid || file_.rows == 0) return {};
    const Field* source = FindField(adopter_.columns_, field.source_id);
    if (source == nullptr || !transform.Accepts(source->type))
      Fail(kUnsupported, "the partition field '{}' cannot be computed", field.name);
    if (!totals_.contains(source->id)) {
      if (in_path.contains(source->id))
        return transform.Apply(in_path.at(source->id), source->type);
      Fail(kInvalid, "neither it nor its directory has '{}', by which the table is partitioned",
           source->name);
    }
    const auto& [counts, lower, upper] = totals_.at(source->id);
    if (counts.nulls == counts.values) return {};
    // Bounds say nothing of NaN, nor of the buckets of the values between them.
    if (counts.nulls == 0 && !IsNull(lower) && !source->type.IsFloating() &&
        (transform.kind != Transform::kBucket || lower == upper)) {
      Value value = transform.Apply(lower, source->type);
      if (value == transform.Apply(upper, source->type)) return value;
    }
    return PartitionOfRows(field, *source, input);
  }

  // Reads the source column, as its statistics leave the partition open.
  Value PartitionOfRows(const PartitionField& field, const Field& source,
                        const std::shared_ptr<storage::InputFile>& input) const {
    constexpr int64_t kBatchRows = 8192;
    const NameMapping mapping =
        ParseNameMapping(ExtendNameMapping(adopter_.mapping_json_, spelling_));
    const parquet::StoredFile stored(input, &mapping, {});
    const Fields column = Project(adopter_.columns_, {source.id});
    const std::vector<int> positions = PositionsOf(column, source.id);
    const Type result_type = field.transform.ResultType(source.type);
    std::optional<Value> first;
    for (int group = 0; group < footer_.row_groups(); ++group) {
      parquet::FieldReader reader(stored, group, column[0]);
      for (int64_t row = 0; row < footer_.Rows(group); row += kBatchRows) {
        CheckInterrupt();
        const Column values =
            columns::Descend(reader.Read(row, std::min(kBatchRows, footer_.Rows(group) - row)),
                             std::span(positions).subspan(1));
        for (int64_t i = 0; i < values->length; ++i) {
          const Value value = field.transform.Apply(columns::ValueAt(*values, i), source.type);
          if (!first) first = value;
          if (KeyOf({value}) == KeyOf({*first})) continue;
          Fail(kInvalid, "its rows are in more than one partition: {} is both {} and {}",
               field.name, field.transform.ToText(*first, result_type),
               field.transform.ToText(value, result_type));
        }
      }
    }
    return first.value_or(Value());
  }

  inline static const NameMapping kNoMapping;

  const Adopter& adopter_;
  const parquet::Footer footer_;
  const bool has_ids_ = std::ranges::any_of(
      footer_.fields(), [](const StoredField& field) { return field.id.has_value(); });
  Fields spelling_;
  std::map<const Field*, std::string> respellings_;  // Applied once all siblings are matched.
  bool is_respelt_ = false;
  std::map<int, Totals> totals_;  // Of the leaves that the file has, by field id.
  std::vector<int> missing_;      // The required fields that it lacks.
  DataFile file_;
};

Adopter::Adopter(std::shared_ptr<const TableMetadata> table)
    : table_(std::move(table)),
      mapping_json_(
          ExtendNameMapping(GetText(table_->properties, kNameMappingProperty), columns_)) {}

AdoptedFile Adopter::Adopt(const std::shared_ptr<storage::InputFile>& input,
                           const std::map<int, Value>& in_path) const {
  return Inspection(*this, *input).Finish(input, in_path);
}

DataFile Adopter::Measure(storage::InputFile& input) const {
  return Inspection(*this, input).file();
}

}  // namespace calve::files
