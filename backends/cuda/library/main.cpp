// A worker for the library, in the mode that the build names.
#include "backend.hpp"

int main(int argc, char** argv) {
  return ulphound::cuda::library::serve(ulphound::cuda::Mode::ULPHOUND_MODE, argc, argv);
}
