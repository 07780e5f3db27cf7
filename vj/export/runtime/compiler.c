#include <float.h>
#include <math.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#endif

/* A fused multiply-add rounds otherwise, and would move a value across a threshold now and then.
 * Without traps, gcc makes vector code of loops that compare. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#endif
#if defined(__cplusplus) || defined(_MSC_VER)
#define VJ_RESTRICT __restrict
#else
#define VJ_RESTRICT restrict
#endif

#define VJ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VJ_MAX(a, b) ((a) > (b) ? (a) : (b))
#define VJ_CLAMP(value, low, high) VJ_MIN(VJ_MAX(value, low), high)
