/* ---- Integral images of a band that slides down a level: vj/kernels/resample.py, integral.py, channels.py ---- */

/* A row is stored as [x % period][x / period], so that adjacent windows find the same corner in adjacent items.
 * Sums may wrap around, and the top row need not be 0, since only differences are read. */
typedef struct {
    const Cascade *cascade;
    const Level *level;
    int level_number, period, phase_length, pitch, window_rows, columns, height;
    int top, bottom;          /* The rows of the level's integral that it holds. */
    uint32_t *planes[VJ_PLANES]; /* Null if not needed. */
    int32_t *places;          /* Where each x is in a row. */
    int32_t *taps;            /* For each x, a source column times 512 plus the next one's weight. */
    uint16_t *blended;
    uint8_t *grey[3], *line;  /* The grey rows above, at and below the one that is integrated. */
    uint32_t *running, *triangles, *falling, *rising;
} Band;

static void lay_out_band(Arena *arena, const Pyramid *pyramid, Band *band) {
    const Level *level = band->level;
    const Picture *picture = &pyramid->octaves[0][0];
    unsigned planes = band->cascade->planes | (band->cascade->flat_limit > 0 ? 1u << VJ_GREY | 1u << VJ_SQUARES : 0);
    if ((double)level->window_width * level->window_height > UINT32_MAX / (255 * 255)) planes |= 1u << VJ_HIGH_SQUARES;
    band->period = level->step == (int)level->step && level->step <= 4 ? (int)level->step : 1;
    band->phase_length = level->width / band->period + 1;
    band->pitch = band->period * band->phase_length;
    band->window_rows = VJ_MIN(is_small(picture) ? 4 : 32, level->rows);
    band->columns = row_count(level->width, level->window_width, level->step);
    band->height = place_of(band->window_rows - 1, level->step) + level->window_height + 2;
    for (int plane = 0; plane < VJ_PLANES; plane++)
        band->planes[plane] = planes >> plane & 1 ? VJ_TAKE(arena, uint32_t, (uint64_t)band->height * band->pitch) : NULL;
    band->places = VJ_TAKE(arena, int32_t, level->width + 1);
    band->taps = VJ_TAKE(arena, int32_t, level->width);
    band->blended = VJ_TAKE(arena, uint16_t, picture->width + 1);
    for (int row = 0; row < 3; row++) band->grey[row] = VJ_TAKE(arena, uint8_t, level->width);
    band->line = VJ_TAKE(arena, uint8_t, level->width);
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
    int row = row_tap >> 9, weight = row_tap & 511, width = band->level->width;
    const uint8_t *upper = source->pixels + row * source->stride;
    const uint8_t *lower = row + 1 < source->height ? upper + source->stride : upper;
    const int32_t *taps = band->taps;
    uint16_t *VJ_RESTRICT blended = band->blended;
    int stop = VJ_MIN((taps[width - 1] >> 9) + 2, source->width);
    for (int x = taps[0] >> 9; x < stop; x++) blended[x] = (uint16_t)(upper[x] * (256 - weight) + lower[x] * weight);
    blended[stop] = 0;
    for (int x = 0; x < width; x++) {
        int left = blended[taps[x] >> 9], right = blended[(taps[x] >> 9) + 1];
        out[x] = (uint8_t)((left * 256 + (right - left) * (taps[x] & 511) + 32768) >> 16);
    }
}

/* A gradient's size, or its part along one of four directions. No feature reads the rim. */
static void gradient_row(const Band *band, int plane, uint8_t *VJ_RESTRICT out) {
    const uint8_t *above = band->grey[0], *row = band->grey[1], *below = band->grey[2];
    int width = band->level->width;
    out[0] = out[width - 1] = 0;
    for (int x = 1; x < width - 1; x++) {
        int16_t across = (int16_t)(row[x + 1] - row[x - 1]), down = (int16_t)(below[x] - above[x]);
        int16_t size_x = (int16_t)VJ_MAX(across, -across), size_y = (int16_t)VJ_MAX(down, -down), diagonal = VJ_MIN(size_x, size_y);
        int16_t falling = (across ^ down) >= 0 ? diagonal : 0;
        out[x] = (uint8_t)(plane == VJ_EDGES ? VJ_MIN(size_x + size_y, 255) : plane == VJ_ACROSS ? size_x - diagonal
                         : plane == VJ_DOWN ? size_y - diagonal : plane == VJ_FALLING ? falling : diagonal - falling);
    }
}

/* Lienhart and Maydt's integral: each triangle is the one above plus the two diagonals that meet in its tip. */
static void integrate_tilted(const Band *band, int y, uint32_t *out) {
    int width = band->level->width, last_y = place_of(band->level->rows, band->level->step) + band->level->window_height;
    band->triangles[0] += band->rising[y];
    for (int x = 1; x <= width; x++) {
        band->falling[last_y + x - y] += band->grey[1][x - 1];
        band->triangles[x] += band->falling[last_y + x - y] + band->rising[x + y];
        band->rising[x + y] += band->grey[1][x - 1];
    }
    for (int x = 0; x <= width; x++) out[band->places[x]] = band->triangles[x];
}

/* Add the level's next row of pixels to every plane. */
static void integrate_row(Band *band, const Pyramid *pyramid) {
    int y = band->bottom++, width = band->level->width, octave = band->level->octave, pitch = band->pitch;
    const int32_t *places = band->places;
    uint8_t *spare = band->grey[0];
    band->grey[0] = band->grey[1];
    band->grey[1] = band->grey[2];
    band->grey[2] = spare;
    resample_row(band, &pyramid->octaves[0][octave], y + 1, spare);
    for (int plane = 0; plane < VJ_PLANES; plane++) {
        if (!band->planes[plane]) continue;
        const uint32_t *above = band->planes[plane] + (size_t)(y - band->top) * pitch;
        uint32_t *VJ_RESTRICT out = band->planes[plane] + (size_t)(y + 1 - band->top) * pitch;
        uint32_t *VJ_RESTRICT running = band->running, sum = 0;
        const uint8_t *line = plane >= VJ_EDGES && plane <= VJ_BLUE ? band->line : band->grey[1];
        if (plane == VJ_TILTED) {
            integrate_tilted(band, y, out);
            continue;
        }
        if (plane == VJ_RED || plane == VJ_BLUE) resample_row(band, &pyramid->octaves[plane - VJ_RED + 1][octave], y, band->line);
        else if (line == band->line) gradient_row(band, plane, band->line);
        if (plane < VJ_SQUARES) for (int x = 0; x < width; x++) running[places[x + 1]] = sum += line[x];
        else if (plane == VJ_SQUARES) for (int x = 0; x < width; x++) running[places[x + 1]] = sum += line[x] * line[x];
        else for (int x = 0; x < width; x++) running[places[x + 1]] = sum += line[x] * line[x] >> 8;
        for (int item = 0; item < pitch; item++) out[item] = above[item] + running[item];
    }
}

static void start_band(Band *band, const Pyramid *pyramid) {
    const Level *level = band->level;
    const Picture *source = &pyramid->octaves[0][level->octave];
    for (int x = 0; x <= level->width; x++) band->places[x] = x % band->period * band->phase_length + x / band->period;
    for (int x = 0; x < level->width; x++) band->taps[x] = tap(level->left + x, level->ratio_x, source->width);
    for (int item = 0; item < band->pitch; item++) band->running[item] = 0;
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
