/* ---- Integral images of a band that slides down a level: vj/kernels/resample.py, integral.py, channels.py ---- */

/* Rows of pixels and of sums are stored as [x % period][x / period], so that adjacent windows find the same corner in
 * adjacent items. A phase is the pixels with one x % period, and a cell those with one x / period.
 * Sums may wrap around, and the top row need not be 0, since only differences are read. */
typedef struct {
    const Cascade *cascade;
    const Level *level;
    int level_number, period, phase_length, pitch, window_rows, columns, height;
    int top, bottom;          /* The rows of the level's integral that it holds. */
    uint32_t *planes[VJ_PLANES]; /* Null if not needed. */
    int32_t *places;          /* Where each x is in a row. */
    int32_t *taps;            /* For each place, a source column times 512 plus the next one's weight. */
    uint16_t *blended;
    uint8_t *grey[3];         /* The grey rows above, at and below the one that is integrated. */
    uint8_t *lines;           /* The same row of each gradient, or of one colour. */
    uint32_t *running, *triangles, *falling, *rising;
} Band;

static void lay_out_band(Arena *arena, const Pyramid *pyramid, Band *band) {
    const Level *level = band->level;
    const Picture *picture = &pyramid->octaves[0][0];
    unsigned planes = band->cascade->planes | (band->cascade->flat_limit > 0 ? 1u << VJ_GREY | 1u << VJ_SQUARES : 0);
    if ((double)level->window_width * level->window_height > UINT32_MAX / (255 * 255)) planes |= 1u << VJ_HIGH_SQUARES;
    band->period = level->step == (int)level->step && level->step <= 4 ? (int)level->step : 1;
    band->phase_length = level->width / band->period + 1;
    if (!is_small(picture)) band->phase_length += -band->phase_length & 15; /* Whole vectors. */
    band->pitch = band->period * band->phase_length;
    band->window_rows = VJ_MIN(is_small(picture) ? 4 : 32, level->rows);
    band->columns = row_count(level->width, level->window_width, level->step);
    band->height = place_of(band->window_rows - 1, level->step) + level->window_height + 2;
    for (int plane = 0; plane < VJ_PLANES; plane++)
        band->planes[plane] = planes >> plane & 1 ? VJ_TAKE(arena, uint32_t, (uint64_t)band->height * band->pitch) : NULL;
    band->places = VJ_TAKE(arena, int32_t, level->width + 1);
    band->taps = VJ_TAKE(arena, int32_t, band->pitch);
    band->blended = VJ_TAKE(arena, uint16_t, picture->width + 1);
    for (int row = 0; row < 3; row++) band->grey[row] = VJ_TAKE(arena, uint8_t, band->pitch);
    band->lines = VJ_TAKE(arena, uint8_t, (VJ_RED - VJ_EDGES) * band->pitch);
    band->running = VJ_TAKE(arena, uint32_t, band->pitch);
    int diagonals = planes >> VJ_TILTED & 1 ? level->width + place_of(level->rows, level->step) + level->window_height + 2 : 0;
    band->triangles = VJ_TAKE(arena, uint32_t, diagonals);
    band->falling = VJ_TAKE(arena, uint32_t, diagonals);
    band->rising = VJ_TAKE(arena, uint32_t, diagonals);
    for (int item = 0; item < diagonals && arena->memory; item++)
        band->triangles[item] = band->falling[item] = band->rising[item] = 0;
}

/* The first of the two source pixels behind an output pixel times 512, plus the second's weight out of 256. */
static int32_t tap(int index, double ratio, int length) {
    double place = VJ_CLAMP(ratio * (index + 0.5) - 0.5, 0.0, length - 1.0);
    return (int)place * 512 + (int)rint(256 * (place - (int)place));
}

/* One row of the level, bilinearly, as OpenCV's INTER_LINEAR_EXACT. */
static void resample_row(const Band *band, const Picture *source, int y, uint8_t *VJ_RESTRICT out) {
    int32_t row_tap = tap(band->level->top + y, band->level->ratio_y, source->height);
    int row = row_tap >> 9, weight = row_tap & 511, pitch = band->pitch;
    const uint8_t *upper = source->pixels + row * source->stride;
    const uint8_t *lower = row + 1 < source->height ? upper + source->stride : upper;
    const int32_t *taps = band->taps;
    uint16_t *VJ_RESTRICT blended = band->blended;
    uint32_t *VJ_RESTRICT pairs = band->running;
    int stop = VJ_MIN((taps[pitch - 1] >> 9) + 2, source->width);
    for (int x = taps[0] >> 9; x < stop; x++) blended[x] = (uint16_t)(upper[x] * (256 - weight) + lower[x] * weight);
    blended[stop] = 0;
    /* Fetching comes first, so that compilers make vector code of the rest. */
    for (int item = 0; item < pitch; item++) memcpy(&pairs[item], &blended[taps[item] >> 9], sizeof *pairs);
    for (int item = 0; item < pitch; item++) {
        int32_t left = pairs[item] & 0xFFFF, right = (int32_t)(pairs[item] >> 16);
        out[item] = (uint8_t)((left * 256 + (right - left) * (taps[item] & 511) + 32768) >> 16);
    }
}

/* Each gradient's size, and its parts along four directions. */
static inline void split_gradients(const uint8_t *left, const uint8_t *right, const uint8_t *above, const uint8_t *below,
                                   int count, uint8_t *VJ_RESTRICT edges, uint8_t *VJ_RESTRICT across,
                                   uint8_t *VJ_RESTRICT down, uint8_t *VJ_RESTRICT falling, uint8_t *VJ_RESTRICT rising) {
    for (int i = 0; i < count; i++) {
        uint8_t x = (uint8_t)(VJ_MAX(left[i], right[i]) - VJ_MIN(left[i], right[i]));
        uint8_t y = (uint8_t)(VJ_MAX(above[i], below[i]) - VJ_MIN(above[i], below[i]));
        uint8_t diagonal = VJ_MIN(x, y), room = (uint8_t)~x;
        edges[i] = (uint8_t)(x + VJ_MIN(y, room));
        across[i] = (uint8_t)(x - diagonal);
        down[i] = (uint8_t)(y - diagonal);
        falling[i] = (left[i] < right[i]) == (above[i] < below[i]) ? diagonal : 0;
        rising[i] = (uint8_t)(diagonal - falling[i]);
    }
}

/* The rim is left meaningless, since no feature reads it. Its missing neighbours are taken from `running`. */
static void gradient_rows(const Band *band) {
    int length = band->phase_length, pitch = band->pitch;
    uint8_t *row = (uint8_t *)band->running + 1;
    memcpy(row, band->grey[1], (size_t)pitch);
    for (int at = 0; at < pitch; at += length) {
        const uint8_t *left = at ? row + at - length : row + pitch - length - 1;
        const uint8_t *right = at + length < pitch ? row + at + length : row + 1;
        uint8_t *out = band->lines + at;
        split_gradients(left, right, band->grey[0] + at, band->grey[2] + at, length,
                        out, out + pitch, out + 2 * pitch, out + 3 * pitch, out + 4 * pitch);
    }
}

static inline uint32_t term_of(uint8_t pixel, int plane) {
    uint16_t square = (uint16_t)(pixel * pixel);
    return plane == VJ_SQUARES ? square : plane == VJ_HIGH_SQUARES ? square >> 8 : pixel;
}

/* The row above plus a running sum along the line. Only the sum from cell to cell is not vector code. */
static inline void integrate_line(const Band *band, int plane, const uint8_t *VJ_RESTRICT line,
                                  const uint32_t *VJ_RESTRICT above, uint32_t *VJ_RESTRICT out) {
    int length = band->phase_length, pitch = band->pitch;
    uint32_t *VJ_RESTRICT before = band->running, sum = 0;
    for (int cell = 0; cell < length; cell++) before[cell] = term_of(line[cell], plane);
    for (int at = length; at < pitch; at += length)
        for (int cell = 0; cell < length; cell++) before[cell] += term_of(line[at + cell], plane);
    for (int cell = 0; cell < length; cell++) before[cell] = sum += before[cell];
    for (int at = pitch - length; at >= 0; at -= length)
        for (int cell = 0; cell < length; cell++) {
            before[cell] -= term_of(line[at + cell], plane);
            out[at + cell] = above[at + cell] + before[cell];
        }
}

/* Lienhart and Maydt's integral: each triangle is the one above plus the two diagonals that meet in its tip. */
static void integrate_tilted(const Band *band, int y, uint32_t *out) {
    int width = band->level->width, last_y = place_of(band->level->rows, band->level->step) + band->level->window_height;
    band->triangles[0] += band->rising[y];
    for (int x = 1; x <= width; x++) {
        uint8_t pixel = band->grey[1][band->places[x - 1]];
        band->falling[last_y + x - y] += pixel;
        band->triangles[x] += band->falling[last_y + x - y] + band->rising[x + y];
        band->rising[x + y] += pixel;
    }
    for (int x = 0; x <= width; x++) out[band->places[x]] = band->triangles[x];
}

/* Add the level's next row of pixels to every plane. */
static void integrate_row(Band *band, const Pyramid *pyramid) {
    int y = band->bottom++, octave = band->level->octave, pitch = band->pitch;
    uint8_t *spare = band->grey[0];
    band->grey[0] = band->grey[1];
    band->grey[1] = band->grey[2];
    band->grey[2] = spare;
    resample_row(band, &pyramid->octaves[0][octave], y + 1, spare);
    if (band->cascade->planes & ((1u << VJ_RED) - (1u << VJ_EDGES))) gradient_rows(band);
    for (int plane = 0; plane < VJ_PLANES; plane++) {
        if (!band->planes[plane]) continue;
        uint32_t *above = band->planes[plane] + (size_t)(y - band->top) * pitch, *out = above + pitch;
        const uint8_t *line = plane >= VJ_EDGES && plane < VJ_RED ? band->lines + (plane - VJ_EDGES) * pitch : band->grey[1];
        if (plane == VJ_RED || plane == VJ_BLUE) {
            resample_row(band, &pyramid->octaves[plane - VJ_RED + 1][octave], y, band->lines);
            line = band->lines;
        }
        if (plane == VJ_TILTED) integrate_tilted(band, y, out);
        else if (plane == VJ_SQUARES) integrate_line(band, VJ_SQUARES, line, above, out);
        else if (plane == VJ_HIGH_SQUARES) integrate_line(band, VJ_HIGH_SQUARES, line, above, out);
        else integrate_line(band, VJ_GREY, line, above, out);
    }
}

static void start_band(Band *band, const Pyramid *pyramid) {
    const Level *level = band->level;
    const Picture *source = &pyramid->octaves[0][level->octave];
    for (int x = 0; x <= level->width; x++) band->places[x] = x % band->period * band->phase_length + x / band->period;
    for (int x = 0; x < band->pitch; x++)
        band->taps[x % band->period * band->phase_length + x / band->period] =
            tap(level->left + VJ_MIN(x, level->width - 1), level->ratio_x, source->width);
    for (int plane = 0; plane < VJ_PLANES; plane++)
        for (int item = 0; item < band->pitch && band->planes[plane]; item++) band->planes[plane][item] = 0;
    band->top = band->bottom = 0;
    for (int row = 1; row < 3; row++) resample_row(band, source, 0, band->grey[row]);
}

/* Make the band hold those rows of the integral, keeping what it has of them. */
static void slide_band(Band *band, const Pyramid *pyramid, int top, int bottom) {
    while (band->top < top || band->bottom < bottom) {
        int first = VJ_MIN(top, band->bottom);
        size_t gone = (size_t)(first - band->top) * band->pitch, kept = (size_t)(band->bottom - first + 1) * band->pitch;
        for (int plane = 0; plane < VJ_PLANES && gone; plane++) {
            uint32_t *items = band->planes[plane];
            if (items) for (size_t item = 0; item < kept; item++) items[item] = items[item + gone];
        }
        band->top = first;
        while (band->bottom < bottom && band->bottom - band->top + 1 < band->height) integrate_row(band, pyramid);
    }
}
