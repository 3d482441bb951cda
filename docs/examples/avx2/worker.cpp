// row_max as a worker program, for the ulphound command.
#include <ulphound/backend/worker.hpp>

#include "kernels.hpp"

ULPHOUND_WORKER(MyKernels)
