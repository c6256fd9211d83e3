__global__ void k(int* x) {
  cudaGridDependencySynchronize();
  x[0] = 1;
  cudaTriggerProgrammaticLaunchCompletion();
}
