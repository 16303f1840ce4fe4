#include "support/core.h"

namespace calve::test {
namespace {

TEST(Catalog, ParsesItsOwnCommitOnlyOnceItsFileHasChanged) {
  for (const char* type : {"filesystem", "sql"}) {
    Warehouse house(type);
    house.Append(R"({"n":1})");
    const Table table = house.Load();
    EXPECT_EQ(house.Load().metadata, table.metadata);
    table.storage->Replace(table.metadata_location, "{");
    EXPECT_EQ(ErrorOf([&] { house.Load(); }).kind(), kCorrupt);
  }
}

TEST(Catalog, WithACacheSeesATableThatWasMadeAnewUnderTheSameFileName) {
  Warehouse house;
  const auto caching = catalog::MakeCatalog(
      "test", Overlay(house.catalog->properties(), {{"metadata-cache-bytes", "999999"}}),
      house.catalog->environment());
  house.Append(R"({"n":1})");
  const Table first = caching->LoadTable(house.name);
  house.catalog->DropTable(house.name);
  house.Append(R"({"n":2})");
  const Table second = caching->LoadTable(house.name);
  EXPECT_EQ(second.metadata_location, first.metadata_location);
  EXPECT_NE(second.metadata->uuid, first.metadata->uuid);
}

}  // namespace
}  // namespace calve::test
