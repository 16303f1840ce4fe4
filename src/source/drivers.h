#pragma once

#include <memory>
#include <string>

#include "base/blocking.h"
#include "source/settle.h"
#include "source/source.h"

namespace calve {

// What each kind of database implements. Its waits heed CheckInterrupt.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual LooseRows Run(const Request& request) = 0;
};

std::unique_ptr<Driver> ConnectPostgres(const std::string& uri, Seconds timeout);
std::unique_ptr<Driver> ConnectSqlite(const std::string& path);
// Both take what follows the colon.
std::unique_ptr<Driver> ConnectOdbc(const std::string& connection_string, Seconds timeout);
std::unique_ptr<Driver> ConnectAdbc(const std::string& driver_and_options, Seconds timeout);

}  // namespace calve
