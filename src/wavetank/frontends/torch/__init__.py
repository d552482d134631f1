"""PyTorch's "cuda" device, as a client of our HIP runtime.

`hooks` puts it in place. `backend/` owns the CUDA dispatch key, and `bindings` is what torch.cuda finds in
`torch._C`. Operators run on the host, with the CPU's kernels or those in `host`, or as the kernels in
`standins`. `server` is the other end of the `connection`.
"""
