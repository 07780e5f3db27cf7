/* ---- Sums of products of bytes, for a tile of pixels by 16 channels: vj/kernels/dots.py ---- */

enum { TILE_PIXELS = 4, TILE_CHANNELS = 16 };

typedef struct { int32_t sums[TILE_PIXELS][TILE_CHANNELS]; } Tile;
typedef struct { const uint8_t *starts[TILE_PIXELS]; int count; } Patches; /* Those past the count repeat the last. */

/* Each processor has its own vector of sums, and its own way to add the dot products of eight terms to it.
 * `inputs` and `weights` are two vectors each, with four terms in every lane. */
#if defined(__AVX2__)
typedef __m256i Lanes;
static inline Lanes lanes_at(const void *start) { return _mm256_loadu_si256((const __m256i *)start); }
static inline Lanes repeated(int32_t four_bytes) { return _mm256_set1_epi32(four_bytes); }

static inline Lanes plus_dots(Lanes sums, const Lanes inputs[2], const Lanes weights[2]) {
#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
    return _mm256_dpbusd_epi32(_mm256_dpbusd_epi32(sums, inputs[0], weights[0]), inputs[1], weights[1]);
#else
    Lanes first = _mm256_maddubs_epi16(inputs[0], weights[0]), second = _mm256_maddubs_epi16(inputs[1], weights[1]);
    return _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_add_epi16(first, second), _mm256_set1_epi16(1)));
#endif
}
#define VJ_HAS_LANES

#elif defined(__GNUC__) && (defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
typedef int32_t Lanes __attribute__((vector_size(16), aligned(1), may_alias));
typedef int16_t Halves __attribute__((vector_size(16)));
typedef uint16_t UnsignedHalves __attribute__((vector_size(16)));
typedef uint32_t UnsignedLanes __attribute__((vector_size(16)));
static inline Lanes lanes_at(const void *start) { return *(const Lanes *)start; }

static inline Lanes repeated(int32_t four_bytes) {
    Lanes lanes = {four_bytes, four_bytes, four_bytes, four_bytes};
    return lanes;
}

static inline Halves pair_sums(Lanes inputs, Lanes weights) {
    Halves even_weights = (Halves)((UnsignedHalves)weights << 8) >> 8, odd_weights = (Halves)weights >> 8;
    return ((Halves)inputs & 255) * even_weights + (Halves)((UnsignedHalves)inputs >> 8) * odd_weights;
}

static inline Lanes plus_dots(Lanes sums, const Lanes inputs[2], const Lanes weights[2]) {
    Lanes halves = (Lanes)(pair_sums(inputs[0], weights[0]) + pair_sums(inputs[1], weights[1]));
#ifdef __wasm_simd128__
    return sums + (Lanes)wasm_i32x4_extadd_pairwise_i16x8((v128_t)halves);
#else
    return sums + ((Lanes)((UnsignedLanes)halves << 16) >> 16) + (halves >> 16);
#endif
}
#define VJ_HAS_LANES
#endif

#ifdef VJ_HAS_LANES
static inline void add_pixel(const uint8_t *start, const Lanes weights[4], Lanes *low, Lanes *high) {
    int32_t first, second;
    memcpy(&first, start, 4);
    memcpy(&second, start + 4, 4);
    const Lanes inputs[2] = {repeated(first), repeated(second)};
    *low = plus_dots(*low, inputs, weights);
    *high = plus_dots(*high, inputs, weights + 2);
}

/* The weights are [term / 4][channel][term % 4]. Four pixels by two vectors stay in eight registers. */
static inline void sum_dots(const Step *step, const Patches *patches, const int8_t *weights, const int32_t *biases,
                            Tile *tile) {
    enum { LANE_COUNT = sizeof(Lanes) / 4 };
    for (int channel = 0; channel < TILE_CHANNELS; channel += 2 * LANE_COUNT) {
        Lanes a0 = lanes_at(biases + channel), a1 = lanes_at(biases + channel + LANE_COUNT);
        Lanes b0 = a0, b1 = a1, c0 = a0, c1 = a1, d0 = a0, d1 = a1;
        const int8_t *low = weights + 4 * channel;
        for (ptrdiff_t row = 0, start = 0; row < step->patch_rows; row++, start += step->patch_pitch)
            for (ptrdiff_t at = start; at < start + step->row_length; at += 8, low += 8 * TILE_CHANNELS) {
                const int8_t *high = low + sizeof(Lanes);
                const Lanes four[4] = {lanes_at(low), lanes_at(low + 64), lanes_at(high), lanes_at(high + 64)};
                add_pixel(patches->starts[0] + at, four, &a0, &a1);
                add_pixel(patches->starts[1] + at, four, &b0, &b1);
                add_pixel(patches->starts[2] + at, four, &c0, &c1);
                add_pixel(patches->starts[3] + at, four, &d0, &d1);
            }
        const Lanes sums[TILE_PIXELS][2] = {{a0, a1}, {b0, b1}, {c0, c1}, {d0, d1}};
        for (int pixel = 0; pixel < TILE_PIXELS; pixel++) memcpy(&tile->sums[pixel][channel], sums[pixel], sizeof *sums);
    }
}
#else
static void sum_dots(const Step *step, const Patches *patches, const int8_t *weights, const int32_t *biases, Tile *tile) {
    for (int pixel = 0; pixel < patches->count; pixel++) {
        const int8_t *weight = weights;
        int32_t *sums = tile->sums[pixel];
        memcpy(sums, biases, sizeof tile->sums[0]);
        for (int row = 0; row < step->patch_rows; row++) {
            const uint8_t *input = patches->starts[pixel] + row * step->patch_pitch, *end = input + step->row_length;
            for (; input < end; input += 4) {
                int32_t a = input[0], b = input[1], c = input[2], d = input[3];
                for (int32_t *sum = sums; sum < sums + TILE_CHANNELS; sum++, weight += 4)
                    *sum += a * weight[0] + b * weight[1] + c * weight[2] + d * weight[3];
            }
        }
    }
}
#endif

/* For depthwise convolutions and sums, whose weights are [term][channel]. */
static inline void sum_products(const Step *step, const Patches *patches, int channel, const int8_t *weights,
                                const int32_t *biases, Tile *tile) {
    for (int pixel = 0; pixel < patches->count; pixel++) {
        const int8_t *weight = weights;
        int32_t sums[TILE_CHANNELS];
        memcpy(sums, biases, sizeof sums);
        for (int row = 0; row < step->patch_rows; row++) {
            const uint8_t *inputs = patches->starts[pixel] + row * step->patch_pitch + channel;
            for (int at = 0; at < step->row_length; at += step->channels, weight += TILE_CHANNELS)
                for (int k = 0; k < TILE_CHANNELS; k++) sums[k] += (int16_t)(inputs[at + k] * weight[k]);
        }
        memcpy(tile->sums[pixel], sums, sizeof sums);
    }
}

/* clip(sum, 0, limit) x multiplier / 2^24. */
static inline void rescale(const int32_t *VJ_RESTRICT sums, const int32_t *multipliers, const int32_t *limits,
                           uint8_t *VJ_RESTRICT out) {
#if defined(__AVX2__) /* gcc narrows the loop below one number at a time. */
    __m128i halves[2];
    for (int half = 0; half < 2; half++) {
        Lanes sum = _mm256_min_epi32(_mm256_max_epi32(lanes_at(sums + 8 * half), repeated(0)), lanes_at(limits + 8 * half));
        sum = _mm256_srli_epi32(_mm256_mullo_epi32(sum, lanes_at(multipliers + 8 * half)), VJ_MULTIPLIER_BITS);
        halves[half] = _mm_packus_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1));
    }
    _mm_storeu_si128((__m128i *)out, _mm_packus_epi16(halves[0], halves[1]));
#else
    for (int k = 0; k < TILE_CHANNELS; k++) {
        int32_t sum = VJ_MAX(sums[k], 0);
        out[k] = (uint8_t)(VJ_MIN(sum, limits[k]) * multipliers[k] >> VJ_MULTIPLIER_BITS);
    }
#endif
}
