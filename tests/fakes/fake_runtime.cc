// Stands in for libcudart, so that the fixtures' needs are met. Nothing calls it.
#define STAND_IN(name) \
  extern "C" void name() {}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
STAND_IN(__cudaGetKernel)
STAND_IN(__cudaInitModule)
STAND_IN(__cudaLaunchKernel)
STAND_IN(__cudaPopCallConfiguration)
STAND_IN(__cudaPushCallConfiguration)
STAND_IN(__cudaRegisterFatBinary)
STAND_IN(__cudaRegisterFatBinaryEnd)
STAND_IN(__cudaRegisterFunction)
STAND_IN(__cudaRegisterVar)
STAND_IN(__cudaUnregisterFatBinary)
STAND_IN(cudaDeviceGetAttribute)
STAND_IN(cudaGetLastError)
STAND_IN(cudaLaunchKernel)
STAND_IN(cudaMalloc)
STAND_IN(cudaMemcpy)
STAND_IN(cudaMemcpyFromSymbol)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
