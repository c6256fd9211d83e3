#include <float.h>
#include <math.h>
__constant__ float lowest = -INFINITY;
static_assert(1e-6 > FLT_EPSILON && DBL_MAX > FLT_MAX && FLT_MANT_DIG == 24 && M_SQRT1_2 > M_LN2);
__global__ void k(float* x) { x[0] = isnan(x[1]) ? NAN : fmaxf(lowest, x[2] * (float)M_LOG2E); }
