#include "sql/duckdb/functions.h"

#include <duckdb/common/operator/cast_operators.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/function/cast_rules.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "columns/column_builder.h"
#include "columns/variant/variants.h"
#include "expr/expression.h"
#include "sql/duckdb/result.h"
#include "sql/duckdb/variant/paths.h"
#include "sql/duckdb/variant/vectors.h"
#include "sql/duckdb/vectors.h"

namespace calve::sql {
namespace {

using duck::FlatVector;
using duck::idx_t;
using duck::LogicalType;

void CastField(duck::DataChunk& arguments, duck::ExpressionState& state, duck::Vector& out) {
  duck::Vector& others = arguments.data[1];
  if (others.GetVectorType() == duck::VectorType::CONSTANT_VECTOR &&
      duck::ConstantVector::IsNull(others))
    return out.Reference(arguments.data[0]);
  const idx_t count = arguments.size();
  duck::Vector cast(out.GetType(), count);
  std::string ignored;
  const bool is_try =
      state.expr.Cast<duck::BoundFunctionExpression>().function.name == kFieldTryCastName;
  duck::VectorOperations::TryCast(state.GetContext(), others, cast, count,
                                  is_try ? &ignored : nullptr);
  cast.Flatten(count);
  duck::VectorOperations::Copy(arguments.data[0], out, count, 0, 0);
  for (idx_t row = 0; row < count; ++row) {
    if (!FlatVector::IsNull(cast, row)) duck::VectorOperations::Copy(cast, out, row + 1, row, row);
  }
}

void TestBoxes(duck::DataChunk& arguments, duck::ExpressionState&, duck::Vector& out) {
  const Field shapes{.name = "1", .type = SpatialTypeOf(arguments.data[0].GetType())};
  arguments.Flatten();
  for (idx_t row = 0; row < arguments.size(); ++row) {
    const auto is_null = [&](duck::Vector& vector) { return FlatVector::IsNull(vector, row); };
    if (std::ranges::any_of(arguments.data, is_null)) {
      FlatVector::SetNull(out, row, true);
      continue;
    }
    const auto side = [&](int i) { return FlatVector::GetData<double>(arguments.data[i])[row]; };
    try {
      FlatVector::GetData<bool>(out)[row] =
          expr::IntersectsBox(shapes, side(1), side(2), side(3), side(4))
              .Matches(FlatVector::GetData<duck::string_t>(arguments.data[0])[row].GetString());
    } catch (const Error& error) {
      throw duck::InvalidInputException(error.what());
    }
  }
}

duck::ScalarFunction IntersectsBox() {
  // Any other type for the shape would cast its reference system away.
  duck::ScalarFunction function(
      kIntersectsBoxName,
      {LogicalType::ANY, LogicalType::DOUBLE, LogicalType::DOUBLE, LogicalType::DOUBLE,
       LogicalType::DOUBLE},
      LogicalType::BOOLEAN, TestBoxes,
      [](duck::ClientContext&, duck::ScalarFunction&,
         duck::vector<duck::unique_ptr<duck::Expression>>& arguments)
          -> duck::unique_ptr<duck::FunctionData> {
        if (arguments[0]->return_type.id() == duck::LogicalTypeId::GEOMETRY) return nullptr;
        throw duck::BinderException("intersects_box needs a geometry or geography");
      });
  function.SetFallible();
  return function;
}

// DuckDB's own cast would round the numbers that a double does not hold.
bool JsonToVariant(duck::Vector& texts, duck::Vector& out, idx_t count,
                   duck::CastParameters& parameters) {
  duck::UnifiedVectorFormat format;
  texts.ToUnifiedFormat(count, format);
  columns::ColumnBuilder variants({.type = Primitive(TypeId::kVariant)});
  VariantBuilder variant;
  bool is_all_cast = true;
  for (idx_t row = 0; row < count; ++row) {
    const idx_t at = format.sel->get_index(row);
    variant.Clear();
    if (format.validity.RowIsValid(at)) {
      const duck::string_t& text = duck::UnifiedVectorFormat::GetData<duck::string_t>(format)[at];
      if (!columns::AddJson(std::string_view(text.GetData(), text.GetSize()), variant)) {
        duck::HandleCastError::AssignError(
            "a variant needs strict JSON, with no key twice in an object", parameters);
        is_all_cast = false;
        variant.Clear();
      }
    }
    const bool is_null = variant.value().empty() || variant.value() == kVariantNull;
    is_null ? variants.AddNull() : variants.AddVariant(variant.metadata(), variant.value());
  }
  ImportVariants(*variants.Finish(), 0, static_cast<int64_t>(count), out);
  if (texts.GetVectorType() == duck::VectorType::CONSTANT_VECTOR)
    out.SetVectorType(duck::VectorType::CONSTANT_VECTOR);
  return is_all_cast;
}

bool VariantToText(duck::Vector& variants, duck::Vector& out, idx_t count, duck::CastParameters&) {
  ToTexts(variants, count, out);
  if (variants.GetVectorType() == duck::VectorType::CONSTANT_VECTOR)
    out.SetVectorType(duck::VectorType::CONSTANT_VECTOR);
  return true;
}

}  // namespace

duck::ScalarFunction FieldCast(const LogicalType& type, bool is_try) {
  duck::ScalarFunction function(is_try ? kFieldTryCastName : kFieldCastName,
                                {type, LogicalType::VARIANT()}, type, CastField);
  function.SetNullHandling(duck::FunctionNullHandling::SPECIAL_HANDLING);
  if (!is_try) function.SetFallible();
  return function;
}

void AddFunctions(duck::DatabaseInstance& database) {
  duck::ExtensionLoader loader(database, kCatalogName);
  loader.RegisterFunction(IntersectsBox());
  // DuckDB looks a function up by its name when it copies a plan.
  for (const bool is_try : {false, true}) {
    duck::ScalarFunctionSet casts(is_try ? kFieldTryCastName : kFieldCastName);
    for (const TypeId type : kPathTypes)
      casts.AddFunction(FieldCast(ToDuckDb(Primitive(type)), is_try));
    loader.RegisterFunction(casts);
  }
  const LogicalType variant = LogicalType::VARIANT();
  loader.RegisterCastFunction(LogicalType::JSON(), variant, JsonToVariant,
                              duck::CastRules::ImplicitCast(LogicalType::VARCHAR, variant));
  // A function that takes either gets JSON, in which a bare string keeps its quotes.
  const int64_t cost = duck::CastRules::ImplicitCast(variant, LogicalType::VARCHAR);
  loader.RegisterCastFunction(variant, LogicalType::JSON(), VariantToText, cost);
  loader.RegisterCastFunction(variant, LogicalType::VARCHAR, VariantToText, cost + 1);
  // DuckDB would pick an integer for sum(v.price), and round. These casts must be written out.
  duck::vector<LogicalType> lossy = LogicalType::Numeric();
  lossy.insert(lossy.end(), {LogicalType::BIGNUM, LogicalType::BOOLEAN, LogicalType::INTERVAL,
                             LogicalType::DATE, LogicalType::TIME, LogicalType::TIME_TZ,
                             LogicalType::TIMESTAMP, LogicalType::TIMESTAMP_TZ, LogicalType::BIT});
  for (const LogicalType& type : lossy)
    loader.RegisterCastFunction(variant, type, duck::DefaultCasts::GetDefaultCastFunction);
}

}  // namespace calve::sql
