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

  // True of what is not XML.
  bool empty() const { return node_.first_child().empty(); }
  // Of the first thing that the path selects, or nothing.
  std::string Text(const char* path) const;
  std::vector<Xml> All(const char* path) const;

 private:
  std::shared_ptr<pugi::xml_document> document_ = std::make_shared<pugi::xml_document>();
  pugi::xml_node node_;
};

std::string XmlElement(std::string_view name, std::string_view text);

}  // namespace calve::net
