#pragma once

#include <map>
#include <string>

#include "base/file.h"

namespace calve::sql {

// A file is read more than once, for its types and for its rows, and a pipe would then be drained.
// So a script reads a copy.
class PipeCopies {
 public:
  // The statement with copies in place of the pipes that it reads. They last as long as this does.
  std::string PutInto(std::string statement);
  // That of the copy if it is a pipe, and else the same.
  std::string PathFor(const std::string& path);

 private:
  std::map<std::string, File> copies_;
};

}  // namespace calve::sql
