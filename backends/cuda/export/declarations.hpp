// The text of a launch's source, as an exported program holds it.
#pragma once

#include <string>
#include <vector>

#include "ulphound/cuda/launch.hpp"

namespace ulphound::cuda::detail {

/// At namespace scope, with the comment that stands right above it.
struct Declaration {
  std::string text;
  std::string scope{};  ///< The lines that open its namespaces.
  std::string name{};   ///< Empty unless it plainly declares just one. It is then never left out.
  std::string head{};   ///< Its code up to the body.
};

/// A source as its declarations. A program keeps equal texts once, so that sources with common parts can share it.
class Excerpt {
 public:
  explicit Excerpt(const std::string& source);

  /// Generated sources give one name to different kernels. Unless it is a template, this names the kernel after its
  /// text, and returns what to launch.
  std::string distinguish(const std::string& function);

  void keep_what_is_needed_by(const std::string& code);
  std::vector<std::string> texts() const;

 private:
  std::vector<Declaration> declarations_;
};

/// The text of a source, with the headers that it includes in quotes from the folders of its -I flags.
std::string with_own_headers(const Source& source);

}  // namespace ulphound::cuda::detail
