// What the tests of the command share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/support.hpp"
#include "ulphound/util/files.hpp"

namespace ulphound::test {

/// A command's JSON, with its exit status as the field "status".
inline nlohmann::json json_from(std::vector<std::string> arguments) {
  arguments.emplace_back("--json");
  const Output output = command(arguments);
  INFO(output.err);
  nlohmann::json json = nlohmann::json::parse(output.out);
  json["status"] = output.status;
  return json;
}

/// A short campaign on relu and add.
inline nlohmann::json night(const std::string& backend, const std::string& out,
                            const std::vector<std::string>& more = {}) {
  std::vector<std::string> arguments{"fuzz",     "--backend", backend, "--cases", "1000", "--ops",
                                     "relu,add", "--nodes",   "1..2",  "--out",   out};
  if (!contains(more, "--seed")) arguments.insert(arguments.end(), {"--seed", "5"});
  arguments.insert(arguments.end(), more.begin(), more.end());
  return json_from(arguments);
}

/// A case that each deed of the misbehaving worker spoils.
inline std::string relu_file(const std::string& fields = "", const std::string& options = "") {
  return fmt::format("ulphound 1\n{}{}x: f32[9] = input(data=1)\ny = relu(x)\noutput y\n", fields, options);
}

/// Whether the JUnit file of a campaign's report shows a failure or an error.
inline bool has_red_junit(const std::string& campaign) {
  command({"report", campaign});
  const std::string junit = read_file(campaign + "/junit.xml");
  return junit.find("<failure") != std::string::npos || junit.find("<error") != std::string::npos;
}

}  // namespace ulphound::test
