#include "sql/duckdb/workarounds.h"

#include <duckdb/common/multi_file/multi_file_states.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

#include <filesystem>

#include "parquet/read/footer.h"

namespace calve::sql {
namespace {

using Kind = duck::LogicalOperatorType;

bool HasVariant(const std::vector<parquet::StoredField>& fields) {
  return std::ranges::any_of(fields, [](const parquet::StoredField& field) {
    return field.is_variant || HasVariant(field.children);
  });
}

void DropJoinKeys(duck::LogicalOperator& op, bool is_below_join, bool is_below_limit) {
  if (op.type == Kind::LOGICAL_GET && is_below_limit)
    op.Cast<duck::LogicalGet>().dynamic_filters = nullptr;
  const bool limits =
      op.type == Kind::LOGICAL_LIMIT || op.type == Kind::LOGICAL_TOP_N ||
      (op.type == Kind::LOGICAL_DISTINCT &&
       op.Cast<duck::LogicalDistinct>().distinct_type == duck::DistinctType::DISTINCT_ON);
  const bool joins = op.type == Kind::LOGICAL_COMPARISON_JOIN ||
                     op.type == Kind::LOGICAL_DELIM_JOIN || op.type == Kind::LOGICAL_ASOF_JOIN;
  for (const auto& child : op.children)
    DropJoinKeys(*child, is_below_join || joins, is_below_limit || (is_below_join && limits));
}

}  // namespace

void RefuseVariantFiles(SessionState& state, duck::LogicalOperator& plan) {
  for (const auto& child : plan.children) RefuseVariantFiles(state, *child);
  if (plan.type != Kind::LOGICAL_GET) return;
  const auto& get = plan.Cast<duck::LogicalGet>();
  if (get.function.name != "parquet_scan" && get.function.name != "read_parquet") return;
  const std::shared_ptr<Storage> storage = state.options.choice.environment.storage({});
  for (const duck::OpenFileInfo& file :
       get.bind_data->Cast<duck::MultiFileBindData>().file_list->GetAllFiles()) {
    bool has_variant = false;
    // DuckDB will say what is wrong with a file that calve cannot parse.
    TryToCleanUp([&] {
      has_variant = HasVariant(
          parquet::Footer(*storage->Open(std::filesystem::absolute(file.path), 0)).fields());
    });
    if (has_variant)
      Fail(kUnsupported,
           "{} has a variant column, which DuckDB's reader may crash on; name the file in a plain "
           "FROM instead",
           file.path);
  }
}

void KeepJoinKeysAboveLimits(duck::LogicalOperator& plan) { DropJoinKeys(plan, false, false); }

}  // namespace calve::sql
