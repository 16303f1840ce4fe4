#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/typing/conform.h"
#include "columns/typing/conversion.h"
#include "columns/typing/typing.h"
#include "input/file_table.h"
#include "input/parquet/parquet_file.h"

namespace calve::input {
namespace {

using enum TypeId;

// A placeholder for a numeric type that can only be chosen by reading the values.
const Type kSomeNumber{.id = kForeign, .name = "a number"};

bool HasSomeNumber(const Type& type) {
  return AnyType(type, [](const Type& part) { return part == kSomeNumber; });
}

Type CommonPrimitive(const Type& a, const Type& b) {
  if (columns::AlwaysFits(a, b)) return b;
  if (columns::AlwaysFits(b, a)) return a;
  if ((a.IsNumber() || a == kSomeNumber) && b.IsNumber()) {
    if (a == kSomeNumber || a.IsFloating() || b.IsFloating()) return kSomeNumber;
    for (int digits = 1; digits <= kMostDecimalDigits; ++digits) {
      const Type decimal = Decimal(digits, std::max(a.scale, b.scale));
      if (columns::AlwaysFits(a, decimal) && columns::AlwaysFits(b, decimal)) return decimal;
    }
    return kSomeNumber;
  }
  const auto is_bytes = [](const Type& type) { return type.id == kBinary || type.id == kFixed; };
  return Primitive(is_bytes(a) || is_bytes(b) ? kBinary : kString);
}

// Extends and widens `all` so that it also holds the fields of one more file.
void MergeFields(Fields& all, const Fields& more, const std::string& file,
                 const std::string& prefix) {
  const Fields before = all;
  const columns::FieldMatcher matcher(before);
  const columns::FieldMatcher own(more);
  for (const Field& field : more) {
    const Field* match = matcher.Match(field.name);
    // Of two names in one file that differ only in case, just one is the known column.
    if (match == nullptr || own.Match(match->name) != &field) {
      all.push_back(field);
      continue;
    }
    Type& type = all[match - before.data()].type;
    if (field.type.id == kUnknown || (type.id == kForeign && type != kSomeNumber)) continue;
    if (type.id == kUnknown || field.type.id == kForeign) {
      type = field.type;
    } else if (type.IsNested() && type.id == field.type.id) {
      MergeFields(type.fields, field.type.fields, file, prefix + field.name + ".");
    } else if (type != field.type &&
               (!(type.IsScalar() || type == kSomeNumber) || !field.type.IsScalar())) {
      Fail(kInvalid, "column '{}{}' is {} in {}, but {} in the files before it; read them apart",
           prefix, field.name, ToString(field.type), file, ToString(type));
    } else {
      type = CommonPrimitive(type, field.type);
    }
  }
}

// Replaces each kSomeNumber by a type that holds the values, and applies `prefers_micros`.
void ResolveTypes(Type& type, const columns::Shape& values, bool prefers_micros) {
  if (type == kSomeNumber)
    type = columns::TypeOf({.kinds = values.kinds | columns::kFractions, .digits = values.digits},
                           true);
  if (type.id == kTimestampTzNs && prefers_micros && (values.kinds & columns::kNanos) == 0)
    type.id = kTimestampTz;
  for (Field& field : type.fields) {
    columns::Shape held =
        type.id == kList && !values.items.empty() ? values.items[0] : columns::Shape{};
    for (const columns::Shape& member : values.members) {
      if (EqualsIgnoringCase(member.name, field.name)) held.Merge(member);
    }
    // The values within a map are not looked at.
    if (type.id == kMap)
      held.kinds = columns::kNanos * columns::Kinds{field.type.id == kTimestampTzNs};
    ResolveTypes(field.type, held, prefers_micros);
  }
}

class ParquetFiles {
 public:
  ParquetFiles(storage::SourceFiles files, const FileOptions& options)
      : files_(std::move(files)), binary_as_string_(options.binary_as_string), own_(files_.size()) {
    ConcurrentFor(files_.size(), storage::ThreadsFor(files_[0].name),
                  [&](size_t f) { own_[f] = ParquetFile(files_[f], binary_as_string_).columns(); });
    for (size_t f = 0; f < files_.size(); ++f) {
      if (f == 0 || own_[f] != own_[f - 1]) MergeFields(all_, own_[f], files_[f].name, "");
    }
    for (Field& column : all_) {
      const bool has_nanos = ToString(column.type).find("timestamptz_ns") != std::string::npos;
      if (HasSomeNumber(column.type) || (has_nanos && options.prefers_micros))
        ResolveTypes(column.type, ValuesOf(column.name), options.prefers_micros);
    }
  }

  const Fields& columns() const { return all_; }

  Pipeline<Batch>::Jobs Read(size_t f, const Selection& wanted) const {
    Fields targets;
    Fields given;
    const columns::FieldMatcher matcher(all_);
    for (const size_t position : wanted) targets.push_back(all_[position]);
    for (const Field& field : own_[f]) {
      const Field* match = matcher.Match(field.name);
      if (match != nullptr && std::ranges::count(wanted, match - all_.data()) > 0)
        given.push_back(field);
    }
    const auto file = std::make_shared<const ParquetFile>(files_[f], binary_as_string_, &own_[f]);
    return [=, schema = columns::ToArrowSchema(given), name = files_[f].name,
            next = 0]() mutable -> Pipeline<Batch>::Job {
      if (next == file->row_groups()) return nullptr;
      return [=, row_group = next++](const Pipeline<Batch>::Emit& emit) {
        const columns::Conformer conform = columns::MakeExactConformer(*schema, targets, true);
        file->Read(row_group, given, [&](Batch batch) {
          try {
            batch = conform(batch);
          } catch (const Error& error) {
            Fail(error.kind(), "{}: {}", name, error.what());
          }
          emit(batch, batch.Bytes());
        });
      };
    };
  }

 private:
  columns::Shape ValuesOf(const std::string& column) const {
    columns::Shape values;
    for (size_t f = 0; f < files_.size(); ++f) {
      const Field* field = MatchField(own_[f], column);
      if (field == nullptr) continue;
      const ParquetFile file(files_[f], binary_as_string_, &own_[f]);
      for (int group = 0; group < file.row_groups(); ++group)
        file.Read(group, {*field},
                  [&](const Batch& batch) { values.AddColumn(batch.columns[0], field->type); });
    }
    return values;
  }

  const storage::SourceFiles files_;
  const bool binary_as_string_;
  std::vector<Fields> own_;  // The columns of each file.
  Fields all_;
};

}  // namespace

FormatTable OpenParquet(const storage::SourceFiles& files, const FileOptions& options) {
  const auto opened = std::make_shared<const ParquetFiles>(files, options);
  FormatTable table{.read = std::bind_front(&ParquetFiles::Read, opened)};
  for (const Field& field : opened->columns())
    table.columns.push_back({.field = field, .is_inferred = field.type.id == kUnknown});
  return table;
}

}  // namespace calve::input
