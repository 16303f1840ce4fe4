#include "parquet/write/shred.h"

#include <numeric>

#include "columns/column.h"

namespace calve::parquet {
namespace {

using enum TypeId;

// Replaces a row number where the path ended above this level, at a null or an empty list.
constexpr int64_t kEnded = -1;

void AddLeaves(const Fields& fields, const Leaf& parent, std::vector<Leaf>& leaves) {
  for (int position = 0; position < std::ssize(fields); ++position) {
    const Field& field = fields[position];
    if (field.type.id == kUnknown) continue;
    Leaf leaf = parent;
    leaf.name += (leaf.steps.empty() ? "" : ".") + field.name;
    leaf.path.push_back(field.name);
    leaf.steps.push_back({.type = field.type.id, .required = field.required, .position = position});
    if (!field.required) ++leaf.max_definition;
    if (field.type.id == kList || field.type.id == kMap) {
      leaf.path.emplace_back(field.type.id == kList ? "list" : "key_value");
      ++leaf.max_definition;
      ++leaf.max_repetition;
    }
    if (parent.variant_depth == 0) leaf.id = field.id;
    if (field.type.id == kVariant) leaf.variant_depth = leaf.path.size();
    if (field.type.IsNested() || !field.type.fields.empty()) {
      AddLeaves(field.type.fields, leaf, leaves);
    } else {
      leaf.type = field.type;
      leaves.push_back(std::move(leaf));
    }
  }
}

void EndAtNulls(const Leaf& leaf, bool required, Shredded& out) {
  const bool has_nulls = out.values->GetNullCount() > 0;
  for (size_t i = 0; i < out.rows.size(); ++i) {
    if (out.rows[i] == kEnded) continue;
    if (has_nulls && !columns::IsValid(*out.values, out.rows[i])) {
      if (required) Fail(kInvalid, "column '{}' is required, but a row has null in it", leaf.name);
      out.rows[i] = kEnded;
    } else if (!required) {
      ++out.definitions[i];
    }
  }
}

void EnterList(Level repetition, Shredded& out) {
  const auto* offsets = out.values->GetValues<int32_t>(1);
  Shredded items{.values = out.values->child_data[0].get()};
  for (size_t i = 0; i < out.rows.size(); ++i) {
    const int64_t row = out.rows[i];
    const int32_t length = row == kEnded ? 0 : offsets[row + 1] - offsets[row];
    for (int32_t item = 0; item < std::max(length, 1); ++item) {
      items.rows.push_back(length == 0 ? kEnded : offsets[row] + item);
      items.definitions.push_back(out.definitions[i] + (length == 0 ? 0 : 1));
      items.repetitions.push_back(item == 0 ? out.repetitions[i] : repetition);
    }
  }
  out = std::move(items);
}

}  // namespace

std::vector<Leaf> LeavesOf(const Fields& fields) {
  std::vector<Leaf> leaves;
  AddLeaves(fields, {}, leaves);
  return leaves;
}

Physical PhysicalOf(const Type& type) {
  if (type.id == kBoolean) return Physical::kBoolean;
  if (type.id == kFloat) return Physical::kFloat;
  if (type.id == kDouble) return Physical::kDouble;
  if (type.id == kString || type.id == kBinary || type.IsSpatial()) return Physical::kByteArray;
  if (type.id == kUuid || type.id == kFixed) return Physical::kFixed;
  if (type.id == kInt || type.id == kDate) return Physical::kInt32;
  if (type.id != kDecimal) return Physical::kInt64;
  if (type.precision > 18) return Physical::kFixed;
  return type.precision > 9 ? Physical::kInt64 : Physical::kInt32;
}

Shredded Shred(const Leaf& leaf, const arrow::ArrayData& column, int64_t offset, int64_t length) {
  Shredded out{.values = &column, .count = length, .first = offset};
  if (leaf.steps.size() == 1 && column.GetNullCount() == 0) return out;

  out.rows.resize(length);
  std::iota(out.rows.begin(), out.rows.end(), offset);
  out.definitions.resize(length);
  if (leaf.max_repetition > 0) out.repetitions.resize(length);
  Level repetition = 0;
  for (size_t s = 0; s < leaf.steps.size(); ++s) {
    const Leaf::Step& step = leaf.steps[s];
    EndAtNulls(leaf, step.required, out);
    if (step.type == kList || step.type == kMap) EnterList(++repetition, out);
    if (step.type != kStruct && step.type != kMap && step.type != kVariant) continue;
    for (int64_t& row : out.rows) row += row == kEnded ? 0 : out.values->offset;
    out.values = out.values->child_data[leaf.steps[s + 1].position].get();
  }
  out.count = std::ssize(out.rows);
  std::erase(out.rows, kEnded);
  return out;
}

}  // namespace calve::parquet
