// An ordinary kernel that does nothing. The timer puts it between calls to keep them apart.

extern "C" __global__ void heddle_idle(int /*unused*/) {}
