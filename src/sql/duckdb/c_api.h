#pragma once

#include <arrow/c/abi.h>

#include <cstdint>
#include <memory>

// The part of DuckDB's stable C API that calve uses. The library is large, so it is loaded only
// when a query needs it.
namespace calve::sql::duck {

using Index = uint64_t;
// Every DuckDB handle is an opaque pointer.
using Handle = void*;
using Callback = void (*)(Handle);

struct Result {
  Index unused[3];
  void* unused_pointers[2];
  void* internal_data;
};

struct Progress {
  double percentage;
  uint64_t rows_processed;
  uint64_t total_rows;
};

constexpr int kSuccess = 0;
constexpr int kQueryResult = 3;
constexpr int64_t kVectorSize = 2048;

// clang-format off
#define CALVE_DUCKDB_FUNCTIONS(F) \
  F(create_config, int(Handle*)) \
  F(set_config, int(Handle, const char*, const char*)) \
  F(destroy_config, void(Handle*)) \
  F(open_ext, int(const char*, Handle*, Handle, char**)) \
  F(close, void(Handle*)) \
  F(connect, int(Handle, Handle*)) \
  F(disconnect, void(Handle*)) \
  F(interrupt, void(Handle)) \
  F(query_progress, Progress(Handle)) \
  F(free, void(void*)) \
  F(query, int(Handle, const char*, Result*)) \
  F(value_varchar, char*(Result*, Index, Index)) \
  F(extract_statements, Index(Handle, const char*, Handle*)) \
  F(extract_statements_error, const char*(Handle)) \
  F(destroy_extracted, void(Handle*)) \
  F(prepare_extracted_statement, int(Handle, Handle, Index, Handle*)) \
  F(prepare_error, const char*(Handle)) \
  F(destroy_prepare, void(Handle*)) \
  F(execute_prepared_streaming, int(Handle, Result*)) \
  F(result_error, const char*(Result*)) \
  F(result_return_type, int(Result)) \
  F(destroy_result, void(Result*)) \
  F(column_count, Index(Result*)) \
  F(column_name, const char*(Result*, Index)) \
  F(column_logical_type, Handle(Result*, Index)) \
  F(destroy_logical_type, void(Handle*)) \
  F(fetch_chunk, Handle(Result)) \
  F(data_chunk_get_vector, Handle(Handle, Index)) \
  F(data_chunk_get_size, Index(Handle)) \
  F(vector_get_data, void*(Handle)) \
  F(vector_get_validity, void*(Handle)) \
  F(data_chunk_set_size, void(Handle, Index)) \
  F(destroy_data_chunk, void(Handle*)) \
  F(vector_get_column_type, Handle(Handle)) \
  F(vector_reference_vector, void(Handle, Handle)) \
  F(result_get_arrow_options, Handle(Result*)) \
  F(destroy_arrow_options, void(Handle*)) \
  F(to_arrow_schema, Handle(Handle, Handle*, const char**, Index, ArrowSchema*)) \
  F(data_chunk_to_arrow, Handle(Handle, Handle, ArrowArray*)) \
  F(schema_from_arrow, Handle(Handle, ArrowSchema*, Handle*)) \
  F(data_chunk_from_arrow, Handle(Handle, ArrowArray*, Handle, Handle*)) \
  F(destroy_arrow_converted_schema, void(Handle*)) \
  F(error_data_message, const char*(Handle)) \
  F(destroy_error_data, void(Handle*)) \
  F(create_table_function, Handle()) \
  F(destroy_table_function, void(Handle*)) \
  F(register_table_function, int(Handle, Handle)) \
  F(table_function_set_name, void(Handle, const char*)) \
  F(table_function_set_extra_info, void(Handle, void*, Callback)) \
  F(table_function_set_bind, void(Handle, Callback)) \
  F(table_function_set_init, void(Handle, Callback)) \
  F(table_function_set_function, void(Handle, void (*)(Handle, Handle))) \
  F(table_function_supports_projection_pushdown, void(Handle, bool)) \
  F(bind_get_extra_info, void*(Handle)) \
  F(bind_add_result_column, void(Handle, const char*, Handle)) \
  F(bind_set_cardinality, void(Handle, Index, bool)) \
  F(bind_set_error, void(Handle, const char*)) \
  F(init_get_extra_info, void*(Handle)) \
  F(init_get_column_count, Index(Handle)) \
  F(init_get_column_index, Index(Handle, Index)) \
  F(init_set_init_data, void(Handle, void*, Callback)) \
  F(init_set_max_threads, void(Handle, Index)) \
  F(init_set_error, void(Handle, const char*)) \
  F(function_get_extra_info, void*(Handle)) \
  F(function_get_init_data, void*(Handle)) \
  F(function_set_error, void(Handle, const char*))
// clang-format on

struct Api {
#define CALVE_DECLARE(name, ...) std::add_pointer_t<__VA_ARGS__> name;
  CALVE_DUCKDB_FUNCTIONS(CALVE_DECLARE)
#undef CALVE_DECLARE
};

const Api& api();

// Frees a handle with the function that DuckDB has for its kind.
template <auto kDestroy>
class Owned {
 public:
  explicit Owned(Handle handle = nullptr) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(other.handle_) { other.handle_ = nullptr; }
  Owned& operator=(Owned&&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a handle means that the library has loaded.
  ~Owned() {
    if (handle_ != nullptr) (api().*kDestroy)(&handle_);
  }

  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Handle handle_;
};

using Chunk = Owned<&Api::destroy_data_chunk>;
using LogicalType = Owned<&Api::destroy_logical_type>;

struct OwnedResult {
  OwnedResult() = default;
  OwnedResult(const OwnedResult&) = delete;
  OwnedResult& operator=(const OwnedResult&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only a connection has results.
  ~OwnedResult() { api().destroy_result(&value); }

  Result value{};
};

// Throws the error that a conversion to or from Arrow returned, if any.
void CheckConversion(Handle error_data);

}  // namespace calve::sql::duck
