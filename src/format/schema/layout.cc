#include "format/schema/layout.h"

#include <utility>

#include "base/fail.h"

namespace calve::inline format {
namespace {

const Field& BindSource(const Term& term, const Fields& columns) {
  const Field* match = MatchField(columns, term.column);
  const Field& source = match != nullptr ? *match : ResolveColumn(columns, term.column, false);
  if (PositionsOf(columns, source.id).empty()) {
    Fail(kInvalid, "cannot partition or sort by '{}', which is inside a list or map", term.column);
  }
  if (!term.transform.Accepts(source.type)) {
    Fail(kInvalid, "cannot partition or sort by {} of column '{}', which is {}{}",
         ToString(term.transform), term.column, ToString(source.type),
         term.transform.IsTemporal() ? "; make it a timestamptz, or partition by identity" : "");
  }
  return source;
}

std::string DefaultName(const std::string& column, const Transform& transform) {
  if (transform.kind == Transform::kIdentity) return column;
  if (transform.kind == Transform::kBucket) return column + "_bucket";
  return column + "_" + (transform.kind == Transform::kTruncate ? "trunc" : ToString(transform));
}

std::string TermText(const Transform& transform, const std::string& column) {
  if (transform.kind == Transform::kIdentity) return column;
  const std::string name = Split(ToString(transform), '[')[0];
  if (transform.parameter == 0) return Format("{}({})", name, column);
  return Format("{}({}, {})", name, transform.parameter, column);
}

void CheckNotCovered(const Term& term, int source_id, const PartitionSpec& spec) {
  for (const PartitionField& earlier : spec.fields) {
    // Two time transforms of one column are a slip, unless an evolving table has named the finer.
    const bool both_temporal =
        earlier.transform.IsTemporal() && term.transform.IsTemporal() && term.name.empty();
    const bool is_same =
        earlier.transform == term.transform && term.transform.kind != Transform::kVoid;
    if (earlier.source_id == source_id && (both_temporal || is_same)) {
      Fail(kInvalid, "partitioning by {} already covers {}; keep one of them",
           TermText(earlier.transform, term.column), TermText(term.transform, term.column));
    }
  }
}

// A partition field may share its name only with its source column, or with any if it is void. A
// name that is made up gets a number if it is taken.
std::string FreeName(const Term& term, int source_id, const PartitionSpec& spec,
                     const Fields& columns) {
  std::set<std::string> taken;
  for (const PartitionField& earlier : spec.fields) taken.insert(earlier.name);
  ForEachField(columns, [&](const Field& column, const std::string& path) {
    if (column.id != source_id && term.transform.kind != Transform::kVoid) taken.insert(path);
  });
  if (taken.contains(term.name))
    Fail(kInvalid, "a column or partition field is called '{}' already", term.name);
  if (!term.name.empty()) return term.name;
  const std::string stem = DefaultName(PathOf(columns, source_id), term.transform);
  std::string name = stem;
  for (int n = 2; taken.contains(name); ++n) name = Format("{}_{}", stem, n);
  return name;
}

// Paths are only for people to read, so long text is cut to stay within the limits of stores.
std::string PathText(std::string_view text) {
  constexpr size_t kMostBytes = 80;
  std::string encoded;
  for (const char32_t code_point : ToCodePoints(FirstCodePoints(text, kMostBytes))) {
    const std::string next = PercentEncode(FromCodePoints({&code_point, 1}));
    if (encoded.size() + next.size() > kMostBytes) break;
    encoded += next;
  }
  return encoded;
}

}  // namespace

bool PartitionSpec::IsUnpartitioned() const { return IsEquivalentTo({}); }

bool PartitionSpec::IsEquivalentTo(const PartitionSpec& other) const {
  const auto terms = [](const PartitionSpec& spec) {
    std::vector<std::pair<int, Transform>> kept;
    for (const PartitionField& field : spec.fields) {
      if (field.transform.kind != Transform::kVoid)
        kept.emplace_back(field.source_id, field.transform);
    }
    return kept;
  };
  return terms(*this) == terms(other);
}

void CheckTermCount(size_t terms) {
  constexpr size_t kMostTerms = 1000;
  if (terms > kMostTerms)
    Fail(kInvalid, "a partitioning or sort order has up to {} terms", kMostTerms);
}

PartitionSpec BindSpec(const Terms& terms, const Fields& columns) {
  CheckTermCount(terms.size());
  PartitionSpec spec;
  for (const Term& term : terms) {
    const int source_id = BindSource(term, columns).id;
    CheckNotCovered(term, source_id, spec);
    spec.fields.push_back({.source_id = source_id,
                           .name = FreeName(term, source_id, spec, columns),
                           .transform = term.transform});
  }
  return spec;
}

SortOrder BindOrder(const Terms& terms, const Fields& columns) {
  CheckTermCount(terms.size());
  SortOrder order;
  for (const Term& term : terms) {
    order.fields.push_back({.source_id = BindSource(term, columns).id,
                            .transform = term.transform,
                            .descending = term.descending,
                            .nulls_first = term.nulls_first});
  }
  return order;
}

std::string ToString(const PartitionSpec& spec, const Fields& columns) {
  Strings terms;
  for (const PartitionField& field : spec.fields) {
    terms.push_back(TermText(field.transform, PathOf(columns, field.source_id)));
  }
  return Join(terms, ", ");
}

std::string ToString(const SortOrder& order, const Fields& columns) {
  Strings terms;
  for (const SortField& field : order.fields) {
    terms.push_back(TermText(field.transform, PathOf(columns, field.source_id)) +
                    (field.descending ? " DESC" : "") + (field.nulls_first ? " NULLS FIRST" : ""));
  }
  return Join(terms, ", ");
}

std::string PartitionPath(const PartitionSpec& spec, const Fields& partition_type,
                          const Values& tuple) {
  Strings parts;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    parts.push_back(PathText(field.name) + "=" +
                    PathText(field.transform.ToText(tuple[i], partition_type[i].type)));
  }
  return Join(parts, "/");
}

}  // namespace calve::inline format
