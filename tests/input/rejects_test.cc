#include "input/rejects.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.h"
#include "catalog/open.h"
#include "maintain/maintain.h"
#include "table/read/scan.h"

namespace calve::input {
namespace {

TEST(Rejects, AreNotKeptTwiceAfterTheirWriteKeyHasExpired) {
  const std::string lake = Format("{}/{}", File::TemporaryDirectory(), SystemRuntime().NewUuid());
  const auto catalog = catalog::CatalogChoice{lake, {}, storage::SystemEnvironment()}.Open();
  const TableName table = TableName::Parse("db.t");
  const auto keep = [&](uint64_t batch) {
    input::Rejects rejects;
    rejects.Add({{.row = Format("[{}]", batch), .reason = "why"}});
    rejects.KeepInTable(*catalog, table, Format("r-{}", batch), {}, {{"read", 7, batch}});
  };
  keep(1);
  keep(2);
  maintain::MaintainOptions options;
  options.retention.older_than_ms = -60'000;
  maintain::Maintain(*catalog, RejectsTableOf(table), options);
  ASSERT_EQ(catalog->LoadTable(RejectsTableOf(table)).metadata->FindWrite("r-1"), nullptr);
  keep(1);
  EXPECT_EQ(table::Scan(catalog->LoadTable(RejectsTableOf(table)), {}).Count(), 2);
  std::filesystem::remove_all(lake);
}

}  // namespace
}  // namespace calve::input
