// The only file with all of ulphound in it, which is slow to compile.
#include "check.hpp"

#include <ctime>
#include <iostream>
#include <string>
#include <ulphound/check.hpp>

#include "bindings.hpp"

namespace planted {

int check(std::string_view name, Op op, const Variant& variant) {
  ulphound::Kernels kernels{std::string(name)};
  add_kernel(kernels, op, variant);
  const ulphound::Conformance result = ulphound::check(kernels);
  // The kernels run in a worker, whose time this leaves out.
  std::cout << result.text << "harness CPU ms: " << std::clock() / (CLOCKS_PER_SEC / 1000) << '\n';
  return result.status;
}

}  // namespace planted
