#pragma once

#include "db/postgres.h"
#include "input/database/driver.h"

namespace calve::input {

// Fetches the geometry and geography columns of one query from PostGIS.
class PostgisColumns {
 public:
  // Changes the column to come as shapes, if it can and the table takes them. `modifier` is its
  // type's, and `position` its own in the result.
  void Plan(db::Postgres& server, const std::string& type_name, int modifier,
            const SourceRequest& request, int position, SourceColumn& column);
  // A column without a declared SRID gets that of its first shape, so this reads ahead to that.
  DriverRows WithTypes(DriverRows rows) const;

 private:
  struct Shapes {
    Type type;
    std::optional<int> srid;
  };

  std::string CrsOf(int srid) const;

  std::map<int, std::shared_ptr<Shapes>> columns_;
  std::map<int, std::string> other_systems_;  // The SRIDs that are no codes of EPSG.
};

}  // namespace calve::input
