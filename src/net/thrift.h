#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "net/connection.h"

// A client for Thrift's binary protocol, which the Hive metastore speaks.
namespace calve::net::thrift {

enum class Type : uint8_t {
  kStop = 0,
  kBool = 2,
  kByte = 3,
  kDouble = 4,
  kI16 = 6,
  kI32 = 8,
  kI64 = 10,
  kString = 11,
  kStruct = 12,
  kMap = 13,
  kSet = 14,
  kList = 15,
};

// A Thrift value of any type. It has no schema, so unknown fields are written back unchanged.
struct Value {
  // Returns a struct's field. A missing field is an empty value of type kStop.
  const Value& operator[](int16_t id) const;
  bool exists() const { return type != Type::kStop; }
  Properties ToProperties() const;

  Type type = Type::kStop;
  int64_t number = 0;
  std::string text;
  std::map<int16_t, Value> fields;
  std::vector<Value> items;  // A map's keys and values alternate.
  std::vector<Type> item_types;
};

Value Number(Type type, int64_t number);
Value Text(std::string text);
Value Struct(std::map<int16_t, Value> fields);
Value List(Type type, std::vector<Value> items);
Value Map(const Properties& properties);

// Calls `method`. Field 0 of the result is the return value; any other field is an exception.
Value Call(Connection& connection, const std::string& method, const Value& arguments);

}  // namespace calve::net::thrift
