// NumPy's .npy files.
#include "ulphound/io/npy.hpp"

#include "support/support.hpp"

using namespace ulphound;
using namespace std::string_literals;

namespace {

std::string npy(const std::string& descr, const std::string& fortran, const std::string& shape,
                const std::string& data) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, fortran, shape);
  return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

}  // namespace

TEST_CASE("a .npy file is read in either order of axes and of bytes", "[io]") {
  CHECK(parse_npy(npy("|u1", "False", "(2, 3)", "\1\2\3\4\5\6")) == test::tensor({u8, {2, 3}}, {1, 2, 3, 4, 5, 6}));
  CHECK(parse_npy(npy("|u1", "True", "(2, 3)", "\1\2\3\4\5\6")) == test::tensor({u8, {2, 3}}, {1, 3, 5, 2, 4, 6}));
  CHECK(parse_npy(npy(">i4", "False", "()", "\0\0\1\2"s)) == test::tensor({i32, {}}, {258}));
  CHECK(parse_npy(npy("<f2", "False", "(0,)", "")) == test::tensor({f16, {0}}, {}));
}

TEST_CASE("a bad .npy file is refused with its cause", "[io]") {
  CHECK_THROWS_WITH(parse_npy("PK a zip archive, as .npz is"), mentions("not a .npy file"));
  CHECK_THROWS_WITH(parse_npy(npy("<f4", "False", "(2,)", "1234")), mentions("4 bytes of data, but f32[2] takes 8"));
  CHECK_THROWS_WITH(parse_npy(npy("<c8", "False", "()", "12345678")), mentions("lacks NumPy's dtype '<c8'"));
  CHECK_THROWS_WITH(parse_npy(npy("<f4", "False", "(2,)", "").substr(0, 30)), mentions("cut short"));
}
