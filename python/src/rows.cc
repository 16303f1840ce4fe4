#include <charconv>
#include <cmath>

#include "bindings.h"

namespace calve::python {
namespace {

// Writes the values that json.dumps would, in a quarter of its time, which is most of the time of
// appending dicts. It handles only the plain built-in types, and leaves the rest to `dumps`.
class RowWriter {
 public:
  RowWriter(nb::handle simplify, nb::handle dumps) : simplify_(simplify), dumps_(dumps) {}

  void Write(nb::handle value, int depth) {
    const size_t start = text.size();
    if (depth < kMostDepth && TryToWrite(value, depth + 1)) return;
    text.resize(start);
    text += ViewOf(nb::cast<nb::bytes>(dumps_(value)));
  }

  std::string text;

 private:
  // `dumps` finds out whether something deeper contains itself.
  static constexpr int kMostDepth = 100;

  bool TryToWrite(nb::handle value, int depth) {
    PyObject* const object = value.ptr();
    if (PyUnicode_CheckExact(object)) return WriteText(object);
    if (PyFloat_CheckExact(object)) return WriteFloat(PyFloat_AsDouble(object));
    if (PyLong_CheckExact(object)) {
      int overflow = 0;
      WriteNumber(PyLong_AsLongLongAndOverflow(object, &overflow));
      return overflow == 0;
    }
    if (PyDict_CheckExact(object)) return WriteDict(object, depth);
    if (value.is_none() || PyBool_Check(object)) {
      text += value.is_none() ? "null" : object == Py_True ? "true" : "false";
    } else if (PyList_CheckExact(object)) {
      text += '[';
      for (const nb::handle item : nb::iter(value)) {
        Write(item, depth);
        text += ',';
      }
      Close(']');
    } else if (PyUnicode_Check(object) || PyFloat_Check(object) || PyLong_Check(object) ||
               PyDict_Check(object) || PyList_Check(object) || PyTuple_Check(object)) {
      return false;
    } else {
      Write(simplify_(value), depth);
    }
    return true;
  }

  bool WriteDict(PyObject* dict, int depth) {
    PyObject* key = nullptr;
    PyObject* member = nullptr;
    // The keys are checked first, as a value may be an iterator, which can be read only once.
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, nullptr) != 0;) {
      if (!PyUnicode_CheckExact(key)) return false;
    }
    text += '{';
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &member) != 0;) {
      Write(nb::borrow(key), depth);
      text += ':';
      Write(nb::borrow(member), depth);
      text += ',';
    }
    Close('}');
    return true;
  }

  bool WriteText(PyObject* object) {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(object, &size);
    if (bytes == nullptr) {  // It has half of a surrogate pair.
      PyErr_Clear();
      return false;
    }
    const std::string_view plain(bytes, size);
    if (std::ranges::any_of(plain, [](uint8_t c) { return c < ' ' || c == '"' || c == '\\'; })) {
      text += QuoteJson(plain);
    } else {
      text.append(1, '"').append(plain).append(1, '"');
    }
    return true;
  }

  // Python gives other numbers an exponent.
  bool WriteFloat(double number) {
    if (number != 0 && !(std::abs(number) >= 1e-4 && std::abs(number) < 1e15)) return false;
    WriteNumber(number, std::chars_format::fixed);
    if (number == std::trunc(number)) text += ".0";
    return true;
  }

  void WriteNumber(auto... number_and_format) {
    std::array<char, 32> digits{};
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number_and_format...).ptr);
  }

  void Close(char bracket) {
    if (text.back() == ',') text.pop_back();
    text += bracket;
  }

  nb::handle simplify_;
  nb::handle dumps_;
};

}  // namespace

void BindRows(nb::module_& module) {
  module.def("rows_as_json", [](nb::handle rows, nb::handle simplify, nb::handle dumps) {
    RowWriter writer(simplify, dumps);
    writer.Write(rows, 0);
    return ToPython(std::string_view(writer.text));
  }, nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace calve::python
