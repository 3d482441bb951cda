// What every rule needs: the shape of a rule, and the arithmetic of bounds.
#pragma once

#include "ulphound/graph/rule.hpp"
#include "ulphound/numeric/evaluation.hpp"
