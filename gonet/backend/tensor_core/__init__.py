"""The tuned GPU tier: bf16 tensor-core kernels, written in Triton and launched by CuPy, in a CUDA graph."""
