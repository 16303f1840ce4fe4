// Exports a query, appends to it twice under one key, and scans the table.
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <calve/client.h>

#include <iostream>

int main() try {
  const calve::Client lake("./warehouse");
  lake.Sql("EXPORT TO PARQUET (table='shop.sales') AS SELECT range AS id FROM range(5)");

  for (int attempt = 0; attempt < 2; ++attempt) {
    const calve::Appended result = lake.Append("shop.sales", R"({"id": 9})", {.write_key = "b-1"});
    std::cout << (result.already_committed ? "replayed\n" : "appended\n");
  }

  const calve::Rows rows = lake.Scan("shop.sales", {.filter = "id > 2"});
  const auto reader = arrow::ImportRecordBatchReader(rows.get()).ValueOrDie();
  int64_t count = 0;
  for (const auto& batch : *reader) count += batch.ValueOrDie()->num_rows();
  std::cout << count << " rows\n";
} catch (const calve::Error& error) {
  std::cerr << calve::NameOf(error.kind()) << ": " << error.what() << "\n";
  return 1;
}
