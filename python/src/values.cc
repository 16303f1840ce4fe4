#include "bindings.h"
#include "columns/column.h"
#include "columns/typing/conform.h"
#include "expr/bounds.h"
#include "table/define/evolve.h"

namespace calve::python {
namespace {

[[noreturn]] void FailAsMisfit(nb::handle value, const Type& type) {
  Fail(kInvalid, "{} is not a value of type {}", nb::repr(value).c_str(), ToString(type));
}

// Returns null if the value is not exactly one of the type.
Value TryValueOf(nb::handle value, const Type& type) {
  if (nb::isinstance<nb::bytes>(value)) {
    const std::string bytes(ViewOf(nb::borrow<nb::bytes>(value)));
    return type.IsTextOrBytes() ? Value(bytes) : Value();
  }
  if (int64_t number = 0; (type.IsTemporal() || type.IsInteger()) && nb::try_cast(value, number))
    return FromInteger(number, type);
  if (double number = 0; type.IsFloating() && nb::try_cast(value, number))
    return type.id == TypeId::kFloat ? static_cast<float>(number) : number;
  return FromText(nb::cast<std::string>(nb::str(value)), type);
}

Stream TransformRows(const Transform& transform, Text type_name, const nb::capsule& capsule) {
  const Field source{.name = "value", .type = ParsePrimitive(type_name)};
  const Field result{.name = "value", .type = transform.ResultType(source.type)};
  const BatchStream next = columns::Conformed(Released(ImportStream(capsule)), {source});
  return ToStream({{result}, [=]() -> std::optional<Batch> {
                     std::optional<Batch> batch = next();
                     if (!batch) return batch;
                     columns::ColumnBuilder builder(result);
                     for (int64_t row = 0; row < batch->rows; ++row) {
                       const Value value =
                           transform.Apply(columns::ValueAt(*batch->columns[0], row), source.type);
                       IsNull(value) ? builder.AddNull() : builder.Add(value);
                     }
                     return Batch{batch->rows, {builder.Finish()}};
                   }});
}

nb::tuple ProjectPredicate(const Transform& transform, Text type_name, Text op,
                           const nb::list& literals) {
  const Type type = ParsePrimitive(type_name);
  Values values;
  for (const nb::handle literal : literals) values.push_back(ValueOf(literal, type));
  const Expr predicate = expr::Predicate(expr::FilterFromJson({{"op", op}}).op, 0, type, values);
  return ToPython(expr::ProjectOnto({.fields = {{.transform = transform}}}, predicate));
}

void BindTransforms(nb::module_& module) {
  nb::class_<Transform>(module, "Transform")
      .def("__init__",
           [](Transform* self, Text text) { new (self) Transform(ParseTransform(text)); })
      .def("__str__", [](const Transform& self) { return ToString(self); })
      .def_ro("parameter", &Transform::parameter)
      .def_prop_ro("is_known",
                   [](const Transform& self) { return self.kind != Transform::kUnknown; })
      .def("accepts",
           [](const Transform& self, Text type) { return self.Accepts(ParsePrimitive(type)); })
      .def("result_type", [](const Transform& self,
                             Text type) { return ToString(self.ResultType(ParsePrimitive(type))); })
      .def("apply",
           [](const Transform& self, Text type_name, nb::handle value) {
             const Type type = ParsePrimitive(type_name);
             return ToPython(self.Apply(ValueOf(value, type), type), self.ResultType(type));
           })
      .def("to_text",
           [](const Transform& self, Text type_name, nb::handle value) {
             const Type type = self.ResultType(ParsePrimitive(type_name));
             return self.ToText(ValueOf(value, type), type);
           })
      .def("field_name", [](const Transform& self,
                            Text column) { return table::PartitionFieldName(column, self); })
      .def("apply_to_rows", TransformRows)
      .def("project", ProjectPredicate);
}

// Returns whether the filter holds for all rows or for none, or nullopt if the bounds leave it
// open.
std::optional<bool> Decide(const Expr& filter, const expr::BoundsLookup& lookup) {
  const Expr rest = expr::Residual(filter, lookup);
  return rest.IsConstant() ? std::optional(rest.op == expr::Op::kTrue) : std::nullopt;
}

void BindFilters(nb::module_& module) {
  module.def("parse_filter",
             [](Text text) { return SerializeJson(ToJson(expr::ParseFilter(text))); });
  module.def("check_filter", [](Text text) { expr::ParseFilter(text); });
  nb::class_<Expr>(module, "BoundFilter")
      .def("__init__",
           [](Expr* self, Text filter, Text schema, bool case_sensitive) {
             new (self) Expr(expr::Bind(expr::FilterFromJson(ParseJson(filter)), FieldsOf(schema),
                                        case_sensitive));
           })
      .def("on_row",
           [](const Expr& self, const nb::callable& value_of) {
             return expr::MayMatch(self, [&](const Expr& predicate) {
               const nb::object value = value_of(predicate.field_id);
               // A test for null needs no value, and its column may be nested.
               if (value.is_none()) return expr::BoundsOf(Value());
               return expr::BoundsOf(predicate.values.empty() ? true
                                                              : ValueOf(value, predicate.type));
             });
           })
      .def("on_file",
           [](const Expr& self, const nb::dict& members) {
             const DataFile file{.stats = StatsOf(members)};
             return Decide(self, [&](const Expr& predicate) {
               return expr::BoundsOf(file.StatsOf(predicate.field_id), predicate.type);
             });
           })
      .def("on_summaries", [](const Expr& self, const std::map<int, nb::dict>& by_id) {
        return Decide(self, [&](const Expr& predicate) {
          const auto found = by_id.find(predicate.field_id);
          return found == by_id.end() ? expr::Bounds{}
                                      : expr::BoundsOf(SummaryOf(found->second), predicate.type);
        });
      });
}

// Makes a function of a type's name and a Python value out of one that takes calve's own.
template <class Function>
auto OnValue(Function function) {
  return [function](Text type_name, nb::handle value) {
    const Type type = ParsePrimitive(type_name);
    return function(ValueOf(value, type), type);
  };
}

}  // namespace

nb::object ToPython(const Value& value, const Type& type) {
  if (IsNull(value)) return nb::none();
  if (std::holds_alternative<Int128>(value))
    return nb::module_::import_("decimal").attr("Decimal")(ToText(value, type));
  if (type.id == TypeId::kUuid)
    return nb::module_::import_("uuid").attr("UUID")(ToText(value, type));
  if (const auto* bytes = std::get_if<std::string>(&value))
    return type.id == TypeId::kString ? ToPython(*bytes).attr("decode")() : ToPython(*bytes);
  if (const auto* number = std::get_if<int64_t>(&value)) return nb::int_(*number);
  if (const auto* number = std::get_if<double>(&value)) return nb::float_(*number);
  return nb::bool_(std::get<bool>(value));
}

Value ValueOf(nb::handle value, const Type& type) {
  if (value.is_none()) return {};
  Value converted = TryValueOf(value, type);
  if (IsNull(converted)) FailAsMisfit(value, type);
  return converted;
}

nb::tuple ToPython(const Expr& filter) {
  nb::list parts;
  for (const Value& value : filter.values) parts.append(ToPython(value, filter.type));
  for (const Expr& child : filter.children) parts.append(ToPython(child));
  return nb::make_tuple(expr::kOpNames[static_cast<size_t>(filter.op)], filter.field_id, parts);
}

void BindValues(nb::module_& module) {
  module.def("as_value",
             OnValue([](const Value& value, const Type& type) { return ToPython(value, type); }));
  module.def("to_bytes", OnValue([](const Value& value, const Type& type) {
               return ToPython(ToBytes(value, type));
             }));
  module.def("to_json", OnValue([](const Value& value, const Type& type) {
               return SerializeJson(ToJson(value, type));
             }));
  module.def("hash", OnValue(HashOf));
  module.def("from_bytes", [](Text type_name, const nb::bytes& bytes) {
    const Type type = ParsePrimitive(type_name);
    const Value value = FromBytes(ViewOf(bytes), type);
    if (IsNull(value)) FailAsMisfit(bytes, type);
    return ToPython(value, type);
  });
  module.def("upper_bound", [](const nb::bytes& bytes, bool is_text, size_t length) {
    const std::optional<std::string> bound = UpperBound(ViewOf(bytes), is_text, length);
    return bound ? std::optional(ToPython(*bound)) : std::nullopt;
  });
  module.def("decimal_bytes", [](int precision) {
    if (precision < 1 || precision > kMostDecimalDigits)
      Fail(kInvalid, "a decimal has 1 to {} digits, not {}", kMostDecimalDigits, precision);
    return DecimalBytes(precision);
  });
  module.def("reads_as", [](Text stored, Text type) {
    return ReadsAs(ParsePrimitive(stored), ParsePrimitive(type));
  });
  BindTransforms(module);
  BindFilters(module);
}

}  // namespace calve::python
