#pragma once

#include <memory>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace calve::net {

// A document, or one of its elements. Paths are XPath.
class Xml {
 public:
  explicit Xml(std::string_view document);

  // Also true if the document could not be parsed.
  bool empty() const { return node_.first_child().empty(); }
  // Returns the text of the first node that `path` selects, or "".
  std::string Text(const char* path) const;
  std::vector<Xml> All(const char* path) const;

 private:
  std::shared_ptr<pugi::xml_document> document_ = std::make_shared<pugi::xml_document>();
  pugi::xml_node node_;
};

std::string XmlElement(std::string_view name, std::string_view text);

}  // namespace calve::net
