"""Numba kernels: serial, free of the GIL, and without bounds checks, files, printing or policy.

Read `vj/reference.py` first: it is the same method without the tricks. Then:

    lanes, program                   vectors of LANES windows, and the arrays that kernels are given
    integral, values, evaluate       integral images, feature values, and a window's way through the cascade
    scan, resample                   the loop over an image
    front, packing, channels         faster ways through the first and the last stages, and planes beside grey
    grouping, components             from windows to objects
    samples, screening, cuts, warp   training: integrals of samples, ranking features, the stump search, jitter

Three habits recur:

- Kernels never allocate. The caller passes outputs and scratch arrays, usually last.
- `np.uintp(index)` spares the test for a negative index that numba would otherwise add.
- Constant arguments are written `np.intp(0)` or `np.bool_(True)`. For a bare literal, numba would compile one more copy
  of the function called. LLVM still folds the constant once that function is inlined.
"""
