#include "net/xml.h"

#include <sstream>

namespace calve::net {

Xml::Xml(std::string_view document) {
  if (!document_->load_buffer(document.data(), document.size(),
                              pugi::parse_default | pugi::parse_ws_pcdata_single))
    document_->reset();
  node_ = document_->root();
}

std::string Xml::Text(const char* path) const {
  return pugi::xpath_query(path).evaluate_string(node_);
}

std::vector<Xml> Xml::All(const char* path) const {
  std::vector<Xml> elements;
  for (const pugi::xpath_node& found : node_.select_nodes(path))
    elements.emplace_back(*this).node_ = found.node();
  return elements;
}

std::string XmlElement(std::string_view name, std::string_view text) {
  pugi::xml_document document;
  document.append_child(std::string(name).c_str()).text().set(std::string(text).c_str());
  std::ostringstream out;
  document.first_child().print(out, "", pugi::format_raw);
  return out.str();
}

}  // namespace calve::net
