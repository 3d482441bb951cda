# What ci/fuzz needs. ci/test adds environment-test.yml.
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - onednn=3.13.4
  - eigen=5
  - fmt
  - cli11
  - nlohmann_json
  - catch2=3
  - rapidcheck
