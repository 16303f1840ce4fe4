#pragma once

namespace calve::inline base {

// One visitor for std::visit, made of several lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};

}  // namespace calve::inline base
