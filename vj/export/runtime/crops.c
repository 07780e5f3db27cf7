/* ---- The verifier's crops: octaves.py, crops.py and intake.py in vj/kernels ---- */

/* Two colours that lie 16 bits apart in a word are added and multiplied together. */
enum { VJ_RED_AND_BLUE = 0x00FF00FF, VJ_GREEN = 0x0000FF00 };

static inline uint32_t mean_of_four(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    uint32_t outer = (a & VJ_RED_AND_BLUE) + (b & VJ_RED_AND_BLUE) + (c & VJ_RED_AND_BLUE) + (d & VJ_RED_AND_BLUE);
    uint32_t green = (a & VJ_GREEN) + (b & VJ_GREEN) + (c & VJ_GREEN) + (d & VJ_GREEN);
    return ((outer + 0x00020002) >> 2 & VJ_RED_AND_BLUE) | ((green + 0x00000200) >> 2 & VJ_GREEN);
}

static inline uint32_t interpolated(uint32_t first, uint32_t second, uint32_t weight) {
    uint32_t outer = (first & VJ_RED_AND_BLUE) * (256 - weight) + (second & VJ_RED_AND_BLUE) * weight + 0x00800080;
    uint32_t green = (first & VJ_GREEN) * (256 - weight) + (second & VJ_GREEN) * weight + 0x00008000;
    return (outer >> 8 & VJ_RED_AND_BLUE) | (green >> 8 & VJ_GREEN);
}

/* Words are stored and read back as bytes, which takes a little-endian processor, as nearly all are. */
static inline void halve_row(const uint8_t *upper, const uint8_t *lower, int width, int channels,
                             uint32_t *VJ_RESTRICT out) {
    for (int x = 0; x < width / 2; x++)
        out[x] = mean_of_four(colour_at(upper, 2 * x, channels), colour_at(upper, 2 * x + 1, channels),
                              colour_at(lower, 2 * x, channels), colour_at(lower, 2 * x + 1, channels));
    uint32_t last_above = colour_at(upper, width - 1, channels), last_below = colour_at(lower, width - 1, channels);
    if (width % 2) out[width / 2] = mean_of_four(last_above, last_above, last_below, last_below);
}

/* The picture, or its grey for a grey verifier, and its halvings. An odd last row or column counts twice. */
static void build_octaves(Arena *arena, const Picture *picture, Picture octaves[VJ_CROP_OCTAVES]) {
    octaves[0] = *picture;
    if (!MODEL.verifier->in_colour) split_planes(arena, picture, 1, octaves);
    for (Picture *source = octaves; source + 1 < octaves + VJ_CROP_OCTAVES; source++) {
        int width = (source->width + 1) / 2, height = (source->height + 1) / 2;
        uint32_t *pixels = VJ_TAKE(arena, uint32_t, (uint64_t)width * height);
        for (int y = 0; y < height && arena->memory && !is_full(arena); y++) {
            const uint8_t *upper = source->pixels + 2 * y * source->stride;
            const uint8_t *lower = 2 * y + 1 < source->height ? upper + source->stride : upper;
            FOR_CHANNELS(source->channels, halve_row(upper, lower, source->width, channels, pixels + (size_t)y * width));
        }
        Picture half = {(const uint8_t *)pixels, width, height, (size_t)width * 4, 4};
        source[1] = half;
    }
}

/* Where one of a crop's columns or rows lies in its octave. */
typedef struct { int32_t first, second; uint32_t weight; int is_inside; } Tap;

static Tap tap_at(int32_t place, int length, int32_t end) {
    int32_t inner = VJ_CLAMP(place, 0, (length - 1) << VJ_FRACTION_BITS), first = inner >> VJ_FRACTION_BITS;
    int is_inside = place >= -(1 << (VJ_FRACTION_BITS - 1)) && place < end;
    Tap result = {first, VJ_MIN(first + 1, length - 1), (uint32_t)inner >> (VJ_FRACTION_BITS - 8) & 255, is_inside};
    return result;
}

/* A crop's taps along one axis of the picture, which has that `length`. `step` is negative for a mirror image. */
static void lay_taps(double centre, double step, int count, int length, int octave, Tap *taps) {
    double unit = 1 << (VJ_FRACTION_BITS - octave);
    int32_t half = 1 << (VJ_FRACTION_BITS - 1), move = (int32_t)rint(step * unit);
    int32_t first = (int32_t)rint((centre - step * ((count - 1) / 2.0)) * unit) - half;
    int32_t end = (int32_t)(length * unit) - half;
    for (int k = 0; k < count; k++) taps[k] = tap_at(first + k * move, ((length - 1) >> octave) + 1, end);
}

/* One of the octave's rows at the crop's columns. Fetching comes first, so that compilers make vector code of the rest. */
static inline void cut_line(const uint8_t *row, int channels, const Tap *columns, int width,
                            const uint32_t *weights, uint32_t *VJ_RESTRICT seconds, uint32_t *VJ_RESTRICT line) {
    for (int x = 0; x < width; x++) {
        line[x] = colour_at(row, columns[x].first, channels);
        seconds[x] = colour_at(row, columns[x].second, channels);
    }
    for (int x = 0; x < width; x++) line[x] = interpolated(line[x], seconds[x], weights[x]);
}

typedef struct { Tap *columns, *rows; uint32_t *lines; } Cutter;

static Cutter lay_out_cutter(Arena *arena, const Intake *intake) {
    Cutter cutter;
    cutter.columns = VJ_TAKE(arena, Tap, intake->width);
    cutter.rows = VJ_TAKE(arena, Tap, intake->height);
    cutter.lines = VJ_TAKE(arena, uint32_t, 5 * intake->width);
    return cutter;
}

/* The box with its context, bilinearly from the octave nearest in scale, to its place in a slab. */
static void cut_crop(const Cutter *cutter, const Intake *intake, const Picture *octaves, const Box *box, int direction,
                     uint32_t *slab) {
    int width = intake->width, height = intake->height, octave = 0;
    double context = intake->context * sqrt(box->width * box->height);
    double step_x = (box->width + context) / width * direction, step_y = (box->height + context) / height;
    while (octave + 1 < VJ_CROP_OCTAVES && VJ_OCTAVE_REACH * VJ_OCTAVE_REACH * (1 << 2 * octave) < fabs(step_x * step_y))
        octave++;
    lay_taps(box->x + box->width / 2, step_x, width, octaves->width, octave, cutter->columns);
    lay_taps(box->y + box->height / 2, step_y, height, octaves->height, octave, cutter->rows);
    uint32_t *weights = cutter->lines + 2 * width, *are_inside = weights + width, *scratch = are_inside + width;
    for (int x = 0; x < width; x++) {
        weights[x] = cutter->columns[x].weight;
        are_inside[x] = (uint32_t)cutter->columns[x].is_inside;
    }
    for (int pixel = 0; pixel < intake->border_size / 4; pixel++) slab[intake->border_start / 4 + pixel] = VJ_OUTSIDE;
    const Picture *source = &octaves[octave];
    /* Each of the octave's rows is cut only once. The first two lines keep the latest even one and odd one. */
    for (int y = 0, rows_done = 0; y < height; y++) {
        Tap tap = cutter->rows[y];
        for (int row = VJ_MAX(tap.first, rows_done); row <= tap.second; row++)
            FOR_CHANNELS(source->channels, cut_line(source->pixels + row * source->stride, channels, cutter->columns,
                                                    width, weights, scratch, cutter->lines + row % 2 * width));
        rows_done = tap.second + 1;
        const uint32_t *above = cutter->lines + tap.first % 2 * width, *below = cutter->lines + tap.second % 2 * width;
        uint32_t *VJ_RESTRICT out = slab + (intake->corner + y * intake->pitch) / 4;
        for (int x = 0; x < width; x++) {
            uint32_t colour = interpolated(above[x], below[x], tap.weight);
            out[x] = are_inside[x] & (uint32_t)tap.is_inside ? colour : VJ_OUTSIDE;
        }
    }
}

/* Each colour's byte becomes (byte x gain + shift) / 2^VJ_GAIN_BITS. */
typedef struct { int32_t gain, shifts[3]; } Exposure;

static Exposure standardising(const Intake *intake, const uint32_t *slab) {
    Exposure exposure = {1 << VJ_GAIN_BITS, {0, 0, 0}};
    if (intake->steps == 0) return exposure;
    uint32_t reds = 0, greens = 0, blues = 0, squares = 0;
    for (int y = 0; y < intake->height; y++) {
        const uint32_t *row = slab + (intake->corner + y * intake->pitch) / 4;
        for (int x = 0; x < intake->width; x++) {
            uint32_t red = row[x] & 255, green = row[x] >> 8 & 255, blue = row[x] >> 16 & 255;
            reds += red, greens += green, blues += blue;
            squares += red * red + green * green + blue * blue;
        }
    }
    double area = intake->width * intake->height, totals[3] = {(double)reds, (double)greens, (double)blues};
    double spread = squares * area - totals[0] * totals[0] - totals[1] * totals[1] - totals[2] * totals[2];
    double gain = rint(intake->steps / (sqrt(spread / (3 * area * area)) + intake->deviation_floor) * exposure.gain);
    for (int k = 0; k < 3; k++) {
        double mean = totals[k] / area, level = 128.5 + intake->steps * (mean - 128) / intake->mean_unit;
        exposure.shifts[k] = (int32_t)rint(level * (1 << VJ_GAIN_BITS) - mean * gain);
    }
    exposure.gain = (int32_t)gain;
    return exposure;
}

static inline uint32_t exposed(uint32_t colour, int number, Exposure exposure) {
    int32_t value = (int32_t)(colour >> 8 * number & 255) * exposure.gain + exposure.shifts[number];
    return (uint32_t)VJ_CLAMP(value, 0, 255 << VJ_GAIN_BITS) >> VJ_GAIN_BITS;
}

/* Standardise the crop in its slab, and put blue first, as networks take it. */
static void take_in(const Intake *intake, uint32_t *slab) {
    Exposure exposure = standardising(intake, slab);
    for (int y = 0, width = intake->width; y < intake->height; y++) {
        uint32_t *row = slab + (intake->corner + y * intake->pitch) / 4;
        for (int x = 0; x < width; x++)
            row[x] = exposed(row[x], 2, exposure) | exposed(row[x], 1, exposure) << 8 | exposed(row[x], 0, exposure) << 16;
    }
}
