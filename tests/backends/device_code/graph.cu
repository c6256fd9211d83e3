// The driver supplies this function when it loads the cubin.
__global__ void k(cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, 1); }
