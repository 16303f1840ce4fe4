#include "columns/keys/partitioner.h"

#include "columns/column.h"
#include "columns/keys/dictionary.h"

namespace calve::columns {
namespace {

// Numbers the results of one partition field, with 0 for null.
class FieldCodes {
 public:
  FieldCodes(const Transform& transform, const Type& type) : transform_(transform), type_(type) {}

  template <class T>
  uint32_t Of(T value) {
    if constexpr (std::is_same_v<T, int32_t> || std::is_same_v<T, int64_t>) {
      if (type_.id != TypeId::kDecimal) return OfInteger(value);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      if (transform_.kind == Transform::kIdentity) return 1 + others_.Insert(value);
    }
    return 1 + others_.Insert(
                   KeyOf({transform_.Apply(ToValue(value, type_.id == TypeId::kDecimal), type_)}));
  }

 private:
  uint32_t OfInteger(int64_t value) {
    // Dates repeat, and a transform such as month takes far longer than a lookup in this cache.
    Recent& recent = recent_[static_cast<uint64_t>(value) % recent_.size()];
    if (recent.code == 0 || recent.value != value) {
      recent = {.value = value,
                .code = 1 + integers_.Insert(transform_.ApplyToInteger(value, type_))};
    }
    return recent.code;
  }

  struct Recent {
    int64_t value;
    uint32_t code;
  };

  const Transform& transform_;
  const Type& type_;
  std::vector<Recent> recent_ = std::vector<Recent>(4096);
  Dictionary<int64_t> integers_;
  Dictionary<std::string_view> others_;
};

// `ids` has the group of each row. This splits the groups further by one more partition field.
void Refine(const Batches& sources, size_t field, FieldCodes codes, std::vector<uint32_t>& ids) {
  Dictionary<uint64_t> pairs;
  uint32_t* id = ids.data();
  for (const Batch& batch : sources) {
    const arrow::ArrayData& column = *batch.columns[field];
    const bool has_nulls = column.GetNullCount() > 0;
    VisitValues(column, [&](auto values) {
      for (int64_t row = 0; row < batch.rows; ++row, ++id) {
        const uint32_t code = has_nulls && !IsValid(column, row) ? 0 : codes.Of(values[row]);
        *id = pairs.Insert((uint64_t{*id} * 0x100000000) + code);
      }
    });
  }
}

}  // namespace

Grouping GroupByPartition(const Batches& batches, const PartitionSpec& spec, const Fields& schema) {
  std::vector<PartitionField> fields = spec.fields;
  std::erase_if(
      fields, [](const PartitionField& field) { return field.transform.kind == Transform::kVoid; });
  const TermColumns columns(fields, schema);
  Batches sources;
  std::vector<uint32_t> ids;
  for (const Batch& batch : batches) {
    sources.push_back(columns.Of(batch));
    ids.resize(ids.size() + batch.rows);
  }
  for (size_t f = 0; f < fields.size(); ++f)
    Refine(sources, f, {fields[f].transform, columns.types()[f]}, ids);

  const auto tuple_of = [&](const Batch& source, int64_t row) {
    Values tuple;
    for (size_t f = 0; const PartitionField& field : spec.fields) {
      tuple.emplace_back();
      if (field.transform.kind == Transform::kVoid) continue;
      tuple.back() = field.transform.Apply(ValueAt(*source.columns[f], row), columns.types()[f]);
      ++f;
    }
    return tuple;
  };
  // Ids count up from 0 in the order of their first rows.
  Grouping grouping{.order = std::vector<int32_t>(ids.size())};
  const uint32_t* id = ids.data();
  for (const Batch& source : sources) {
    for (int64_t row = 0; row < source.rows; ++row, ++id) {
      if (*id == grouping.groups.size())
        grouping.groups.push_back({.tuple = tuple_of(source, row)});
      ++grouping.groups[*id].rows;
    }
  }
  std::vector<int32_t> next = {0};
  for (Grouping::Group& group : grouping.groups) {
    group.first = next.back();
    next.push_back(group.first + group.rows);
  }
  for (int32_t row = 0; row < std::ssize(ids); ++row) grouping.order[next[ids[row]]++] = row;
  return grouping;
}

}  // namespace calve::columns
