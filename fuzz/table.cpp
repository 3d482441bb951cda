// The one copy of the op table in the ulphound program.
#include "ulphound/rules/table.hpp"

namespace ulphound::cli {

const OpTable& ops() { return standard_ops(); }

}  // namespace ulphound::cli
