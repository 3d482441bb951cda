// Tests the packing and the product together, as a RapidCheck property. The packed weights lie in guarded scratch
// space, so a packer or a kernel that strays from them is caught.
#include <iostream>
#include <ulphound/rapidcheck.hpp>

#include "gemm.hpp"

namespace {

void pack_and_multiply(const ulphound::Matmul& /*op*/, ulphound::Call& call) {
  const ulphound::InputView a = call.operand(0);
  const ulphound::InputView b = call.operand(1);
  const ulphound::OutputView y = call.result();
  const std::span packed = call.scratch<std::int8_t>("the packed weights", packed_size(b.extent(0), b.extent(1)));
  pack(b.data(), b.stride(0), b.extent(0), b.extent(1), packed.data());
  gemm(a.data(), a.stride(0), packed.data(), y.data(), y.stride(0), a.extent(0), a.extent(1), b.extent(1));
}

}  // namespace

int main() try {
  ulphound::Kernels mine;
  mine.on<ulphound::Matmul>({{ulphound::u8}, {ulphound::i8}}, {ulphound::i32}, pack_and_multiply)
      .contiguous_rows()
      .only_if([](const auto&, auto a, auto b) { return a.rank() == 2 && b.rank() == 2; });

  ulphound::Tester tester(mine);
  const bool holds = rc::check("the packed product is right", [&] { assert_conforms(tester, *cases(tester)); });
  return holds ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
