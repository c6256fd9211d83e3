#include <cuda.h>
#include <cuda_awbarrier.h>
#include <cuda_pipeline.h>

#include <cstdint>
__global__ void k(uint64_t* x) { __pipeline_commit(); }
