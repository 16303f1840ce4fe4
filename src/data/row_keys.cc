#include "data/row_keys.h"

#include <cmath>

#include "base/overloaded.h"
#include "data/column.h"

namespace calve {
namespace {

template <class T>
void AppendOrdered(std::string& key, T number) {
  key += BytesOf(T{SwapBytes(number) ^ 0x80});
}

void Append(std::string& key, const Value& value) {
  std::visit(Overloaded{[](std::monostate) {}, [&](bool v) { key += static_cast<char>(v); },
                        [&](double v) {
                          const auto bits =
                              std::bit_cast<int64_t>(std::isnan(v) ? std::nan("") : v);
                          AppendOrdered(key, bits < 0 ? bits ^ INT64_MAX : bits);
                        },
                        [&](const std::string& v) {
                          for (const char c : v) {
                            key += c;
                            if (c == 0) key += '\xFF';
                          }
                          key.append(2, 0);
                        },
                        [&](auto v) { AppendOrdered(key, v); }},
             value);
}

}  // namespace

void RowKeys::Add(const std::vector<SortField>& fields, const std::vector<Type>& types,
                  const Batch& columns) {
  for (int64_t row = 0; row < columns.rows; ++row) {
    for (size_t f = 0; f < fields.size(); ++f) {
      const SortField& field = fields[f];
      Value value = ValueAt(*columns.columns[f], row);
      if (field.transform.kind != Transform::kIdentity)
        value = field.transform.Apply(value, types[f]);
      bytes_ += static_cast<char>(IsNull(value) != field.nulls_first);
      const size_t first = bytes_.size();
      Append(bytes_, value);
      for (size_t i = first; field.descending && i < bytes_.size(); ++i)
        bytes_[i] = static_cast<char>(~bytes_[i]);
    }
    ends_.push_back(bytes_.size());
  }
}

void SourceColumns::Add(int id, const Fields& schema) {
  positions_.push_back(PositionsOf(schema, id));
  if (positions_.back().empty())
    Fail(kInvalid, "the table is partitioned or sorted by column {}, which it no longer has", id);
  types_.push_back(FindField(schema, id)->type);
}

Batch SourceColumns::Of(const Batch& batch) const {
  Batch sources{.rows = batch.rows};
  for (const std::vector<int>& positions : positions_) {
    sources.columns.push_back(
        Descend(batch.columns[positions[0]], std::span(positions).subspan(1)));
  }
  return sources;
}

}  // namespace calve
