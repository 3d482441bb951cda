// The worker program of the eigen backend.
#include "backend.hpp"
#include "ulphound/backend/worker.hpp"

ULPHOUND_WORKER(ulphound::eigen::EigenBackend)
