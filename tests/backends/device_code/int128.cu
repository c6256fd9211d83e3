__global__ void k(unsigned long* x) { x[0] = ((unsigned __int128)x[1] * x[2]) >> 64; }
