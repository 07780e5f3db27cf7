/* An object detector made by vj, in C99. It allocates nothing, keeps no state, and needs only libm.
 *
 *     cc -O2 -DVJ_MAIN FILE.c -lm     builds a program that prints the objects in PGM and PPM files as CSV.
 *
 * To call it, compile this file with your program, and get its declarations in C or C++ by
 *
 *     #define VJ_HEADER_ONLY
 *     #include "FILE.c"
 */
#include <stddef.h>
#include <stdint.h>

#ifndef VJ_DETECTION_DEFINED
#define VJ_DETECTION_DEFINED
typedef struct {
    int x, y, width, height;
    double score;
    const char *label; /* In UTF-8. Empty if the model knows no class names. */
    int class_index;
} vj_detection;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of workspace for a picture of that size, with any alignment; 0 if the size is wrong or too large. */
size_t PREFIX_workspace(int width, int height);

/* Writes up to `capacity` objects, best first, and returns how many; or -1 for a wrong call.
 * `stride` is in bytes. `channels` is 1 for grey, 3 for RGB, or 4 for RGBA, whose alpha is not read. */
int PREFIX_detect(const uint8_t *pixels, int width, int height, int stride, int channels,
                  void *workspace, vj_detection *found, int capacity);

#ifdef __cplusplus
}
#endif

#ifndef VJ_HEADER_ONLY
#include <math.h>

/* A fused multiply-add rounds otherwise, and would move a value across a threshold now and then.
 * Without traps, gcc makes vector code of loops that compare. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-trapping-math")
#endif
#if defined(__cplusplus) || defined(_MSC_VER)
#define restrict __restrict
#endif

/* ---- The model: vj/model ---- */

enum { GREY, EDGES, ACROSS, DOWN, FALLING, RISING, RED, BLUE, TILTED, SQUARES, HIGH_SQUARES, PLANES };
enum { TABLE, HAAR_NODE, LBP_NODE };
enum { PYRAMID_PLAN, OPENCV_PLAN, SCALED_PLAN };

typedef struct { int16_t x, y, width, height; float weight; } Rectangle;

/* A table, or one node of a tree. A child of -1 is a leaf, with a value. */
typedef struct {
    Rectangle rectangles[3];
    float threshold, scale, last_bin;
    int32_t entries, number, left, right;
    float left_value, right_value;
    uint8_t kind, plane;
} Node;

typedef struct { int32_t end, carries; double threshold; } Stage;

typedef struct {
    int width, height;
    double flat_limit; /* Windows are kept whose 1 / deviation is below this; 0 turns normalisation off. */
    unsigned planes;   /* A bit for each that a feature reads. */
    int stage_count;
    const Stage *stages;
    const Node *nodes;
    const float *tables;
    const uint32_t *subsets;
} Cascade;

typedef struct { int channels, stride; const uint16_t *weights, *biases; } Layer; /* In float16. */
typedef struct { int width, height; double context; int layer_count; const Layer *layers; } Network;

typedef struct {
    int cascade_count, class_count, has_labels, needs_colour;
    const Cascade *cascades;
    const char *const *labels, *const *csv_labels;
    double box_width, box_height;
    /* The preset. A size of 0 is not set, and min_neighbors is then -1. */
    int plan, min_neighbors, drop_stages, late_stages;
    double scale_factor, step, min_size, max_size, smallest_pixels, smallest_share, threshold;
    double merge_overlap, shadow_overlap, usual_area;
    /* The verifier, if `screen` is not null. */
    const Network *screen, *judge;
    const double *thresholds;
    int proposals, shortlist, screen_looks, judge_looks, mirrors, in_colour;
} Model;

/* MODEL DATA */

/* ---- Tools ---- */

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

/* The workspace is handed out like a stack. Without memory, it only counts. */
typedef struct { uint8_t *memory; uint64_t used, most; } Arena;

static void *take_bytes(Arena *arena, uint64_t size) {
    void *start = arena->memory ? arena->memory + (size_t)arena->used : NULL;
    arena->used += (size + 31) / 32 * 32;
    arena->most = MAX(arena->most, arena->used);
    return start;
}
#define TAKE(arena, type, count) ((type *)take_bytes(arena, (uint64_t)(count) * sizeof(type)))

/* A window, a group of windows or an object. `order` settles ties as vj does. */
typedef struct { double x, y, width, height, score; int64_t order; int32_t link, count; } Box;

static int goes_before(const Box *a, const Box *b, int by_score) {
    return by_score && a->score != b->score ? a->score > b->score : a->order < b->order;
}

/* Shell's sort, with Knuth's gaps. */
static void sort_boxes(Box *boxes, int count, int by_score) {
    int gap = 1;
    while (gap < count / 3) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3)
        for (int next = gap; next < count; next++) {
            Box box = boxes[next];
            int place = next;
            for (; place >= gap && goes_before(&box, &boxes[place - gap], by_score); place -= gap)
                boxes[place] = boxes[place - gap];
            boxes[place] = box;
        }
}

/* The area that two boxes share, over that of their union or else of the smaller. */
static double overlap(const Box *a, const Box *b, int of_smaller) {
    double across = MIN(a->x + a->width, b->x + b->width) - MAX(a->x, b->x);
    double down = MIN(a->y + a->height, b->y + b->height) - MAX(a->y, b->y);
    if (across <= 0 || down <= 0) return 0;
    double shared = across * down, area_a = a->width * a->height, area_b = b->width * b->height;
    return shared / (of_smaller ? MIN(area_a, area_b) : area_a + area_b - shared);
}

/* About its centre. */
static void resize(Box *box, double across, double down) {
    double width = box->width * across, height = box->height * down;
    box->x += (box->width - width) / 2;
    box->y += (box->height - height) / 2;
    box->width = width;
    box->height = height;
}

/* ---- The pyramid: vj/detection/pyramid.py ---- */

enum { MOST_OCTAVES = 18 };

typedef struct { const uint8_t *pixels; int width, height; size_t stride; int channels; } Picture;
typedef struct { Picture octaves[3][MOST_OCTAVES]; int count; } Pyramid; /* Grey, and Cr and Cb if needed. */

/* Grey or YCrCb, in OpenCV's fixed point. */
static void split_planes(const Picture *picture, uint8_t *const planes[3]) {
    int blue = picture->channels > 1 ? 2 : 0, channels = picture->channels, width = picture->width;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *restrict row = picture->pixels + y * picture->stride;
        uint8_t *restrict grey = planes[0] + (size_t)y * width;
        for (int x = 0; x < width && channels == 1; x++) grey[x] = row[x];
        for (int x = 0; x < width && channels > 1; x++) {
            int r = row[x * channels], g = row[x * channels + 1], b = row[x * channels + 2];
            grey[x] = (uint8_t)(MODEL.needs_colour ? (r * 4899 + g * 9617 + b * 1868 + 8192) >> 14
                                                   : (r * 9798 + g * 19235 + b * 3735 + 16384) >> 15);
        }
        for (int x = 0; x < width && MODEL.needs_colour; x++) {
            int cr = (row[x * channels] - grey[x]) * 11682 + (257 << 13);
            int cb = (row[x * channels + blue] - grey[x]) * 9241 + (257 << 13);
            planes[1][(size_t)y * width + x] = (uint8_t)(CLAMP(cr, 0, 255 << 14) >> 14);
            planes[2][(size_t)y * width + x] = (uint8_t)(CLAMP(cb, 0, 255 << 14) >> 14);
        }
    }
}

/* Rounded means of 2x2 pixels. If sizes are rounded up, an odd last row or column counts twice. */
static Picture halved(Arena *arena, const Picture *source, int rounds_up) {
    int width = (source->width + rounds_up) / 2, height = (source->height + rounds_up) / 2;
    int from = source->channels, channels = MIN(from, 3), pairs = source->width / 2;
    uint8_t *pixels = TAKE(arena, uint8_t, (uint64_t)width * height * channels);
    for (int y = 0; y < height && pixels; y++) {
        const uint8_t *upper = source->pixels + 2 * y * source->stride;
        const uint8_t *lower = 2 * y + 1 < source->height ? upper + source->stride : upper;
        uint8_t *restrict out = pixels + (size_t)y * width * channels;
        for (int x = 0; x < pairs && from == 1; x++)
            out[x] = (uint8_t)((upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2);
        for (int x = from == 1 ? pairs : 0; x < width; x++)
            for (int colour = 0; colour < channels; colour++) {
                int left = 2 * x * from + colour, right = x < pairs ? left + from : left;
                out[x * channels + colour] = (uint8_t)((upper[left] + upper[right] + lower[left] + lower[right] + 2) >> 2);
            }
    }
    Picture half = {pixels, width, height, (size_t)width * channels, channels};
    return half;
}

static void build_pyramid(Arena *arena, const Picture *picture, Pyramid *pyramid) {
    uint8_t *planes[3] = {NULL, NULL, NULL};
    int plane_count = MODEL.needs_colour ? 3 : 1;
    for (int plane = 0; plane < plane_count; plane++)
        planes[plane] = TAKE(arena, uint8_t, (uint64_t)picture->width * picture->height);
    if (arena->memory) split_planes(picture, planes);
    for (int plane = 0; plane < plane_count; plane++) {
        Picture *octaves = pyramid->octaves[plane];
        Picture whole = {planes[plane], picture->width, picture->height, (size_t)picture->width, 1};
        int count = 1;
        octaves[0] = whole;
        for (; MODEL.plan == PYRAMID_PLAN && MIN(octaves[count - 1].width, octaves[count - 1].height) >= 2; count++)
            octaves[count] = halved(arena, &octaves[count - 1], 0);
        pyramid->count = count;
    }
}

/* ---- Scan plans: vj/detection/plans ---- */

/* One scale: the part at (left, top) of an octave shrunk by the ratios. Only the scaled plan enlarges the window. */
typedef struct {
    int number, octave, left, top, width, rows, window_width, window_height;
    double ratio_x, ratio_y, scale, step, feature_scale;
} Level;

typedef struct { double least, most, scale; int stripes, nearest; } Walk; /* Through the levels. */

static int rounded(double value) { return (int)floor(value + 0.5); }
static int place_of(int index, double step) { return (int)(index * step + 0.5); }

static int row_count(int height, int window_height, double step) {
    int last = (int)((height - window_height) / step) + 1;
    return place_of(last, step) + window_height <= height ? last + 1 : last;
}

static int opencv_fits(const Cascade *cascade, const Picture *picture, double scale) {
    return rint(cascade->width * scale) <= picture->width && rint(cascade->height * scale) <= picture->height;
}

static Walk start_walk(const Cascade *cascade, const Picture *picture) {
    double share = MODEL.box_width, most = MODEL.max_size > 0 ? MODEL.max_size : HUGE_VAL;
    double of_side = MODEL.smallest_share * MAX(picture->width, picture->height);
    Walk walk = {MODEL.min_size / share, most / share, 1, 0, -1};
    if (MODEL.screen) walk.most = 1.5 * most / share;
    if (MODEL.min_size <= 0 && MODEL.screen) {
        double native = share * sqrt(cascade->width * cascade->height);
        double size = MODEL.smallest_pixels > 0 ? MIN(MODEL.smallest_pixels, MAX(of_side, native)) : native;
        walk.least = MIN(cascade->width * size / native, MAX(walk.most / 3, cascade->width));
    } else if (MODEL.min_size <= 0) {
        walk.least = MAX(MIN(MIN(MODEL.smallest_pixels, of_side), most / 2), cascade->width * share) / share;
    }
    if (MODEL.plan != OPENCV_PLAN) {
        walk.scale = walk.least / cascade->width;
        return walk;
    }
    /* If no size is within the limits, OpenCV takes the nearest. */
    double nearest_distance = HUGE_VAL;
    int number = 0;
    for (double scale = 1; opencv_fits(cascade, picture, scale); scale *= MODEL.scale_factor, number++) {
        double width = rintf((float)scale * (float)cascade->width), height = rintf((float)scale * (float)cascade->height);
        double distance = (width - walk.least) * (width - walk.least) + height * height;
        if (width >= walk.least && width <= walk.most) return walk.nearest = -1, walk;
        if (distance < nearest_distance) nearest_distance = distance, walk.nearest = number;
    }
    return walk;
}

/* Each of these three fills in a level for that scale, leaving it no rows to pass it over. 0 ends the walk. */

static int pyramid_level(const Pyramid *pyramid, Walk *walk, double scale, Level *level) {
    const Picture *picture = &pyramid->octaves[0][0];
    level->left = -(int)rint(level->window_width / 8.0);
    level->top = -(int)rint(level->window_height / 8.0);
    level->width = (int)rint(picture->width / scale) - 2 * level->left;
    int height = (int)rint(picture->height / scale) - 2 * level->top;
    if (scale * level->window_width > walk->most * (1 + 1e-9)) return 0;
    if (level->width < level->window_width || height < level->window_height) return 0;
    while (level->octave + 1 < pyramid->count && 2 << level->octave <= scale) level->octave++;
    level->ratio_x = level->ratio_y = scale / (1 << level->octave);
    level->scale = scale;
    level->rows = row_count(height, level->window_height, level->step);
    return 1;
}

static int scaled_level(const Picture *picture, Walk *walk, double scale, Level *level) {
    if (scale * level->window_width > walk->most * (1 + 1e-9)) return 0;
    level->window_width = rounded(level->window_width * scale);
    level->window_height = rounded(level->window_height * scale);
    if (level->window_width > picture->width || level->window_height > picture->height) return 0;
    if ((double)level->window_width * level->window_height > INT32_MAX / 255) return 0;
    level->step = MAX(rounded(scale * MODEL.step), 1);
    level->feature_scale = scale;
    level->width = picture->width;
    level->rows = row_count(picture->height, level->window_height, level->step);
    return 1;
}

static int opencv_level(const Cascade *cascade, const Picture *picture, Walk *walk, double exact, Level *level) {
    if (!opencv_fits(cascade, picture, exact)) return 0;
    float scale = (float)exact, window = rintf(scale * (float)cascade->width);
    if (walk->nearest < 0 ? window < walk->least || window > walk->most : level->number != walk->nearest) return 1;
    int width = (int)rintf((float)picture->width / scale), height = (int)rintf((float)picture->height / scale);
    if (!walk->stripes) walk->stripes = MAX((width - cascade->width + 32) / 32, 1);
    if (width < cascade->width || height < cascade->height) return 1;
    if (MODEL.step <= 0) level->step = scale < 2 ? 2 : 1;
    level->rows = row_count(height, cascade->height, level->step);
    if (MODEL.step <= 0) { /* OpenCV shares rows out between stripes, and may drop the last one. */
        int rows_per_stripe = ((height - cascade->height + 1) / (int)level->step + walk->stripes - 1) / walk->stripes;
        level->rows = MIN(level->rows, walk->stripes * MAX(rows_per_stripe, 1));
    }
    level->width = width;
    level->ratio_x = 1 / ((double)width / picture->width);
    level->ratio_y = 1 / ((double)height / picture->height);
    level->scale = scale;
    return 1;
}

static int next_level(const Cascade *cascade, const Pyramid *pyramid, Walk *walk, int number, Level *level) {
    const Picture *picture = &pyramid->octaves[0][0];
    Level plain = {number, 0, 0, 0, 0, 0, cascade->width, cascade->height, 1, 1, 1, MAX(MODEL.step, 1), 1};
    double scale = walk->scale;
    walk->scale *= MODEL.scale_factor;
    *level = plain;
    if (MODEL.plan == OPENCV_PLAN) return opencv_level(cascade, picture, walk, scale, level);
    if (MODEL.plan == SCALED_PLAN) return scaled_level(picture, walk, scale, level);
    return pyramid_level(pyramid, walk, scale, level);
}

/* ---- Integral images of a band that slides down a level: vj/kernels/resample.py, integral.py, channels.py ---- */

/* A row is stored as [x % period][x / period], so that adjacent windows find the same corner in adjacent items.
 * Sums may wrap around, and the top row need not be 0, since only differences are read. */
typedef struct {
    const Cascade *cascade;
    const Level *level;
    int period, phase_length, pitch, window_rows, columns, height;
    int top, bottom;          /* The rows of the level's integral that it holds. */
    uint32_t *planes[PLANES]; /* Null if not needed. */
    int32_t *places;          /* Where each x is in a row. */
    int32_t *taps;            /* For each x, a source column times 512 plus the next one's weight. */
    uint16_t *blended;
    uint8_t *grey[3], *line;  /* The grey rows above, at and below the one that is integrated. */
    uint32_t *running, *triangles, *falling, *rising;
} Band;

static void lay_out_band(Arena *arena, const Pyramid *pyramid, Band *band) {
    const Level *level = band->level;
    const Picture *picture = &pyramid->octaves[0][0];
    unsigned planes = band->cascade->planes | (band->cascade->flat_limit > 0 ? 1u << GREY | 1u << SQUARES : 0);
    if ((double)level->window_width * level->window_height > UINT32_MAX / (255 * 255)) planes |= 1u << HIGH_SQUARES;
    band->period = level->step == (int)level->step && level->step <= 4 ? (int)level->step : 1;
    band->phase_length = level->width / band->period + 1;
    band->pitch = band->period * band->phase_length;
    band->window_rows = (double)picture->width * picture->height > 100000 ? 24 : 4; /* Small devices have small pictures. */
    band->window_rows = MIN(band->window_rows, level->rows);
    band->columns = row_count(level->width, level->window_width, level->step);
    band->height = place_of(band->window_rows - 1, level->step) + level->window_height + 2;
    for (int plane = 0; plane < PLANES; plane++)
        band->planes[plane] = planes >> plane & 1 ? TAKE(arena, uint32_t, (uint64_t)band->height * band->pitch) : NULL;
    band->places = TAKE(arena, int32_t, level->width + 1);
    band->taps = TAKE(arena, int32_t, level->width);
    band->blended = TAKE(arena, uint16_t, picture->width + 1);
    for (int row = 0; row < 3; row++) band->grey[row] = TAKE(arena, uint8_t, level->width);
    band->line = TAKE(arena, uint8_t, level->width);
    band->running = TAKE(arena, uint32_t, band->pitch);
    int diagonals = planes >> TILTED & 1 ? level->width + place_of(level->rows, level->step) + level->window_height + 2 : 0;
    band->triangles = TAKE(arena, uint32_t, diagonals);
    band->falling = TAKE(arena, uint32_t, diagonals);
    band->rising = TAKE(arena, uint32_t, diagonals);
    for (int item = 0; item < diagonals && arena->memory; item++)
        band->triangles[item] = band->falling[item] = band->rising[item] = 0;
}

/* The first of the two source pixels behind an output pixel times 512, plus the second's weight out of 256. */
static int32_t tap(int index, double ratio, int length) {
    double place = CLAMP(ratio * (index + 0.5) - 0.5, 0.0, length - 1.0);
    return (int)place * 512 + (int)rint(256 * (place - (int)place));
}

/* One row of the level, bilinearly, as OpenCV's INTER_LINEAR_EXACT. */
static void resample_row(const Band *band, const Picture *source, int y, uint8_t *restrict out) {
    int32_t row_tap = tap(band->level->top + y, band->level->ratio_y, source->height);
    int row = row_tap >> 9, weight = row_tap & 511, width = band->level->width, source_width = source->width;
    const uint8_t *upper = source->pixels + row * source->stride;
    const uint8_t *lower = row + 1 < source->height ? upper + source->stride : upper;
    const int32_t *taps = band->taps;
    uint16_t *restrict blended = band->blended;
    for (int x = 0; x < source_width; x++) blended[x] = (uint16_t)(upper[x] * (256 - weight) + lower[x] * weight);
    blended[source_width] = 0;
    for (int x = 0; x < width; x++) {
        int left = blended[taps[x] >> 9], right = blended[(taps[x] >> 9) + 1];
        out[x] = (uint8_t)((left * 256 + (right - left) * (taps[x] & 511) + 32768) >> 16);
    }
}

/* A gradient's size, or its part along one of four directions. No feature reads the rim. */
static void gradient_row(const Band *band, int plane, uint8_t *restrict out) {
    const uint8_t *above = band->grey[0], *row = band->grey[1], *below = band->grey[2];
    int width = band->level->width;
    out[0] = out[width - 1] = 0;
    for (int x = 1; x < width - 1; x++) {
        int16_t across = (int16_t)(row[x + 1] - row[x - 1]), down = (int16_t)(below[x] - above[x]);
        int16_t size_x = (int16_t)MAX(across, -across), size_y = (int16_t)MAX(down, -down), diagonal = MIN(size_x, size_y);
        int16_t falling = (across ^ down) >= 0 ? diagonal : 0;
        out[x] = (uint8_t)(plane == EDGES ? MIN(size_x + size_y, 255) : plane == ACROSS ? size_x - diagonal
                         : plane == DOWN ? size_y - diagonal : plane == FALLING ? falling : diagonal - falling);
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
    for (int plane = 0; plane < PLANES; plane++) {
        if (!band->planes[plane]) continue;
        const uint32_t *above = band->planes[plane] + (size_t)(y - band->top) * pitch;
        uint32_t *restrict out = band->planes[plane] + (size_t)(y + 1 - band->top) * pitch;
        uint32_t *restrict running = band->running, sum = 0;
        const uint8_t *line = plane >= EDGES && plane <= BLUE ? band->line : band->grey[1];
        if (plane == TILTED) {
            integrate_tilted(band, y, out);
            continue;
        }
        if (plane == RED || plane == BLUE) resample_row(band, &pyramid->octaves[plane - RED + 1][octave], y, band->line);
        else if (line == band->line) gradient_row(band, plane, band->line);
        if (plane < SQUARES) for (int x = 0; x < width; x++) running[places[x + 1]] = sum += line[x];
        else if (plane == SQUARES) for (int x = 0; x < width; x++) running[places[x + 1]] = sum += line[x] * line[x];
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
    for (int plane = 0; plane < PLANES; plane++)
        for (int item = 0; item < band->pitch && band->planes[plane]; item++) band->planes[plane][item] = 0;
    band->top = band->bottom = 0;
    for (int row = 1; row < 3; row++) resample_row(band, source, 0, band->grey[row]);
}

/* Make the band hold those rows of the integral, keeping what it has of them. */
static void slide_band(Band *band, const Pyramid *pyramid, int top, int bottom) {
    while (band->top < top || band->bottom < bottom) {
        int first = MIN(top, band->bottom);
        size_t gone = (size_t)(first - band->top) * band->pitch, kept = (size_t)(band->bottom - first + 1) * band->pitch;
        for (int plane = 0; plane < PLANES && gone; plane++) {
            uint32_t *items = band->planes[plane];
            if (items) for (size_t item = 0; item < kept; item++) items[item] = items[item + gone];
        }
        band->top = first;
        while (band->bottom < bottom && band->bottom - band->top + 1 < band->height) integrate_row(band, pyramid);
    }
}

/* ---- The cascade: vj/kernels/values.py, evaluate.py, scan.py ---- */

/* A band's windows go through the cascade together. While most live they stay in whole rows, for which compilers
 * make vector code. Then only the living are listed. */
typedef struct {
    int count, row_length; /* A row_length of 0 means a list. */
    int32_t *origins, *reached;
    uint8_t *is_alive;
    float *inverse_deviations, *values;
    double *sums, *margins;
} Windows;

typedef struct { Box *boxes; int count, capacity; } Candidates;

static void lay_out_windows(Arena *arena, uint64_t count, Windows *windows) {
    windows->origins = TAKE(arena, int32_t, count);
    windows->reached = TAKE(arena, int32_t, count);
    windows->is_alive = TAKE(arena, uint8_t, count);
    windows->inverse_deviations = TAKE(arena, float, count);
    windows->values = TAKE(arena, float, count);
    windows->sums = TAKE(arena, double, count);
    windows->margins = TAKE(arena, double, MODEL.late_stages > 1 ? count : 0);
}

/* Runs `statement` with each window's index i and its corner `at` in the integrals. */
#define FOR_EACH_WINDOW(windows, statement) do { \
    const int32_t *origins = (windows)->origins; \
    int count = (windows)->count, length = (windows)->row_length; \
    if (length) for (int first = 0; first < count; first += length) \
        for (ptrdiff_t i = first, at = origins[first]; i < first + length; i++, at++) { statement; } \
    else for (int i = 0; i < count; i++) { ptrdiff_t at = origins[i]; statement; } \
} while (0)

typedef struct { const uint32_t *top_left, *top_right, *bottom_left, *bottom_right; } Corners;
#define SUM(corners, at) (corners.top_left[at] - corners.top_right[at] - corners.bottom_left[at] + corners.bottom_right[at])

/* A tilted rectangle hangs from its top corner: its width runs down to the right, and its height down to the left. */
static inline Corners corners_of(const Band *band, int plane, int x, int y, int width, int height) {
    const uint32_t *row = band->planes[plane] + (ptrdiff_t)y * band->pitch;
    ptrdiff_t leftward = plane == TILTED ? height : 0, downward = plane == TILTED ? width * band->pitch : 0;
    ptrdiff_t down = (ptrdiff_t)height * band->pitch;
    Corners corners = {row + band->places[x], row + downward + band->places[x + width],
                       row + down + band->places[x - leftward], row + down + downward + band->places[x + width - leftward]};
    return corners;
}

/* In the scaled plan, edges are rounded, and a rectangle is reweighted so that its mean counts as before. */
static inline Corners weighted_corners(const Band *band, int plane, const Rectangle *box, float *weight) {
    const Level *level = band->level;
    double scale = level->feature_scale;
    *weight = box->weight;
    if (MODEL.plan != SCALED_PLAN || scale == 1) return corners_of(band, plane, box->x, box->y, box->width, box->height);
    int x = rounded(box->x * scale), width = rounded((box->x + box->width) * scale) - x, rim = 2 * rounded(scale);
    int y = rounded(box->y * scale), height = rounded((box->y + box->height) * scale) - y;
    double growth = (double)(level->window_width - rim) * (level->window_height - rim)
                  / ((band->cascade->width - 2) * (band->cascade->height - 2));
    *weight = (float)(box->weight * (growth * (box->width * box->height) / MAX((double)width * height, 1)));
    return corners_of(band, plane, x, y, width, height);
}

/* In float and in OpenCV's order, so that a value next to a threshold falls on the same side. */
static void haar_values(const Band *band, const Node *node, const Windows *windows) {
    float *restrict values = windows->values, weight_a, weight_b, weight_c;
    Corners a = weighted_corners(band, node->plane, &node->rectangles[0], &weight_a);
    Corners b = weighted_corners(band, node->plane, &node->rectangles[1], &weight_b);
    FOR_EACH_WINDOW(windows, values[i] = (float)(int32_t)SUM(a, at) * weight_a + (float)(int32_t)SUM(b, at) * weight_b);
    if (node->rectangles[2].weight != 0) {
        Corners c = weighted_corners(band, node->plane, &node->rectangles[2], &weight_c);
        FOR_EACH_WINDOW(windows, values[i] += (float)(int32_t)SUM(c, at) * weight_c);
    }
    if (node->plane != RED && node->plane != BLUE)
        for (int i = 0; i < windows->count; i++) values[i] *= windows->inverse_deviations[i];
}

/* -1, which goes left, where the code of Liao and others' 3x3 pattern is in the node's subset. */
static void lbp_values(const Band *band, const Node *node, const Windows *windows) {
    static const int bits[9] = {128, 64, 32, 1, 0, 16, 2, 4, 8};
    const Rectangle *cell = &node->rectangles[0];
    const uint32_t *subset = band->cascade->subsets + node->entries;
    Corners cells[9];
    for (int k = 0; k < 9; k++)
        cells[k] = corners_of(band, GREY, cell->x + k % 3 * cell->width, cell->y + k / 3 * cell->height, cell->width, cell->height);
    FOR_EACH_WINDOW(windows, {
        int code = 0;
        for (int k = 0; k < 9; k++) code |= SUM(cells[k], at) >= SUM(cells[4], at) ? bits[k] : 0;
        windows->values[i] = subset[code >> 5] >> (code & 31) & 1 ? -1.0f : 1.0f;
    });
}

static void add_node(const Band *band, const Node *node, const Windows *windows) {
    const float *values = windows->values;
    double *restrict sums = windows->sums;
    int32_t *restrict reached = windows->reached;
    const Node n = *node;
    int count = windows->count;
    if (n.kind == LBP_NODE) lbp_values(band, node, windows);
    else haar_values(band, node, windows);
    if (n.kind == TABLE) {
        const float *table = band->cascade->tables + n.entries;
        for (int i = 0; i < count; i++) {
            int32_t last = (int32_t)n.last_bin;
            float place = (values[i] - n.threshold) * n.scale;
            place = place > 0 ? place : 0;
            reached[i] = place < n.last_bin ? (int32_t)place : last;
        }
        for (int i = 0; i < count; i++) sums[i] += table[reached[i]];
        return;
    }
    /* Every node of a tree is visited, parents first, and a window heeds only those on its path. */
    for (int i = 0; i < count; i++) {
        int goes_left = values[i] < n.threshold, is_here = (n.number == 0) | (reached[i] == n.number);
        float value = goes_left ? n.left_value : n.right_value;
        sums[i] += is_here ? value : 0.0f;
        reached[i] = is_here ? (goes_left ? n.left : n.right) : reached[i];
    }
}

/* Find each window's 1 / (area x deviation), and drop the flat ones. */
static void normalise(const Band *band, const Windows *windows) {
    int rim = rounded(band->level->feature_scale);
    int width = band->level->window_width - 2 * rim, height = band->level->window_height - 2 * rim;
    double area = (double)width * height, limit = band->cascade->flat_limit, *restrict spreads = windows->sums;
    Corners grey = corners_of(band, GREY, rim, rim, width, height), squares = corners_of(band, SQUARES, rim, rim, width, height);
    FOR_EACH_WINDOW(windows, spreads[i] = SUM(squares, at));
    if (band->planes[HIGH_SQUARES]) { /* The sums of the squares' high bytes and of their low bytes each fit in 32 bits. */
        Corners high = corners_of(band, HIGH_SQUARES, rim, rim, width, height);
        FOR_EACH_WINDOW(windows, spreads[i] = SUM(high, at) * 256.0 + (uint32_t)(SUM(squares, at) - (SUM(high, at) << 8)));
    }
    FOR_EACH_WINDOW(windows, { double total = (int32_t)SUM(grey, at); spreads[i] = spreads[i] * area - total * total; });
    for (int i = 0; i < windows->count; i++) {
        float inverse = (float)(1 / sqrt(MAX(spreads[i], 1e-9)));
        windows->inverse_deviations[i] = inverse;
        windows->is_alive[i] = spreads[i] > 0 && inverse * area < limit;
    }
}

/* If there is no more room, the worse half goes. */
static void add_candidate(const Band *band, int32_t origin, double margin, Candidates *candidates) {
    const Level *level = band->level;
    if (candidates->count == candidates->capacity) {
        sort_boxes(candidates->boxes, candidates->count, 1);
        candidates->count /= 2;
    }
    int64_t x = origin % band->pitch * band->period, y = origin / band->pitch + band->top;
    double scale = level->scale;
    Box box = {(double)(level->left + x) * scale, (double)(level->top + y) * scale,
               level->window_width * scale, level->window_height * scale, margin, 0, 0, 1};
    /* vj goes by tiles of 64 rows and 128 columns of windows, and OpenCV by whole rows. */
    int64_t row = (int64_t)((double)y / level->step + 0.5), column = level->step == (int)level->step ? x / (int)level->step : x;
    int64_t in_level = MODEL.plan == OPENCV_PLAN ? row << 21 | column
                                                 : row / 64 << 27 | column / 128 << 13 | row % 64 << 7 | column % 128;
    box.order = (int64_t)(band->cascade - MODEL.cascades) << 58 | (int64_t)level->number << 42 | in_level;
    if (MODEL.plan == OPENCV_PLAN) {
        box.x = rintf((float)box.x), box.y = rintf((float)box.y);
        box.width = rintf((float)box.width), box.height = rintf((float)box.height);
    }
    candidates->boxes[candidates->count++] = box;
}

/* Test the sums after one stage. Windows that get far enough become candidates as they leave. */
static void end_stage(const Band *band, int number, Windows *windows, Candidates *candidates) {
    int stages_left = band->cascade->stage_count - 1 - number, count = windows->count, living = 0;
    double threshold = band->cascade->stages[number].threshold, *sums = windows->sums;
    uint8_t *restrict is_alive = windows->is_alive;
    if (MODEL.plan == OPENCV_PLAN && MODEL.step <= 0 && number == 0) /* A failure hides the next window of its row. */
        for (int first = 0; first < count; first += band->columns)
            for (int i = first, is_hidden = 0; i < first + band->columns; i++) {
                is_alive[i] &= (uint8_t)!is_hidden;
                is_hidden = is_alive[i] & (sums[i] < threshold);
            }
    for (int i = 0; i < count && stages_left < MODEL.late_stages; i++) {
        if (!is_alive[i]) continue;
        int passes = sums[i] >= threshold;
        double margin = (MODEL.late_stages > 1 ? windows->margins[i] : 0) + (passes ? sums[i] - threshold : 0);
        if (MODEL.late_stages > 1) windows->margins[i] = margin;
        if (passes ? stages_left == 0 : number > 0 && stages_left < MODEL.drop_stages)
            add_candidate(band, windows->origins[i], margin, candidates);
    }
    for (int i = 0; i < count; i++) living += is_alive[i] &= sums[i] >= threshold;
    if (living == count || (windows->row_length && 4 * living > count)) return;
    living = 0;
    for (int i = 0; i < count; i++) { /* With no branch, which would often be mispredicted. */
        windows->origins[living] = windows->origins[i];
        windows->inverse_deviations[living] = windows->inverse_deviations[i];
        if (MODEL.late_stages > 1) windows->margins[living] = windows->margins[i];
        sums[living] = sums[i];
        living += is_alive[i];
    }
    for (int i = 0; i < living; i++) is_alive[i] = 1;
    windows->count = living;
    windows->row_length = 0;
}

static void scan_band(const Band *band, int first_row, int rows, Windows *windows, Candidates *candidates) {
    const Cascade *cascade = band->cascade;
    double step = band->level->step;
    int columns = band->columns, count = rows * columns;
    windows->count = count;
    windows->row_length = step == band->period ? columns : 0;
    for (int row = 0; row < rows; row++) {
        int32_t *origins = windows->origins + row * columns, start = (place_of(first_row + row, step) - band->top) * band->pitch;
        if (windows->row_length) for (int column = 0; column < columns; column++) origins[column] = start + column;
        else for (int column = 0; column < columns; column++) origins[column] = start + place_of(column, step);
    }
    if (cascade->flat_limit > 0) normalise(band, windows);
    else for (int i = 0; i < count; i++) windows->is_alive[i] = 1, windows->inverse_deviations[i] = 0;
    for (int i = 0; i < count; i++) windows->reached[i] = 0;
    for (int i = 0; i < count && MODEL.late_stages > 1; i++) windows->margins[i] = 0;

    int32_t node = 0;
    for (int number = 0; number < cascade->stage_count && windows->count; number++) {
        if (!number || !cascade->stages[number].carries) for (int i = 0; i < windows->count; i++) windows->sums[i] = 0;
        for (; node < cascade->stages[number].end; node++) add_node(band, &cascade->nodes[node], windows);
        end_stage(band, number, windows, candidates);
    }
}

/* Returns how many windows there are. Without memory, it only counts. */
static double scan(Arena *arena, const Cascade *cascade, const Pyramid *pyramid, Candidates *candidates) {
    uint64_t used = arena->used;
    double total = 0;
    Walk walk = start_walk(cascade, &pyramid->octaves[0][0]);
    Level level;
    for (int number = 0; next_level(cascade, pyramid, &walk, number, &level); number++, arena->used = used) {
        if (!level.rows) continue;
        Band band;
        Windows windows;
        band.cascade = cascade;
        band.level = &level;
        lay_out_band(arena, pyramid, &band);
        lay_out_windows(arena, (uint64_t)band.window_rows * band.columns, &windows);
        total += (double)level.rows * band.columns;
        if (!arena->memory) continue;
        start_band(&band, pyramid);
        for (int row = 0; row < level.rows; row += band.window_rows) {
            int rows = MIN(band.window_rows, level.rows - row);
            slide_band(&band, pyramid, place_of(row, level.step), place_of(row + rows - 1, level.step) + level.window_height);
            scan_band(&band, row, rows, &windows, candidates);
        }
    }
    return total;
}

/* ---- Suppression: vj/detection/suppression.py ---- */

/* For boxes sorted best first, link each to the better local maximum that overlaps it by more than `least`. */
static void suppress(Box *boxes, int count, double least) {
    for (int i = 0; i < count; i++) boxes[i].link = i;
    for (int i = 0; i < count; i++)
        for (int other = i + 1; other < count && boxes[i].link == i; other++)
            if (boxes[other].link == other && overlap(&boxes[i], &boxes[other], 0) > least) boxes[other].link = i;
}

/* Keep the boxes that are linked to themselves, and number them. */
static int keep_roots(Box *boxes, int count) {
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (boxes[i].link == i) boxes[kept] = boxes[i], boxes[kept].order = kept, kept++;
    return kept;
}

static void add_box(Box *sum, const Box *box, double weight) {
    sum->x += weight * box->x, sum->y += weight * box->y;
    sum->width += weight * box->width, sum->height += weight * box->height;
}

static void divide_box(Box *box, double by) { box->x /= by, box->y /= by, box->width /= by, box->height /= by; }

/* A group's box is its windows' mean by score, and its score the sum of the best eight. Then nested ones go. */
static int group_by_score(Box *boxes, int count) {
    sort_boxes(boxes, count, 1);
    suppress(boxes, count, 0.35);
    for (int root = 0; root < count; root++) {
        if (boxes[root].link != root) continue;
        Box sum = {0, 0, 0, 0, 0, 0, root, 0};
        double weight = 0;
        for (int i = root; i < count; i++) {
            if (boxes[i].link != root) continue;
            add_box(&sum, &boxes[i], boxes[i].score + 1e-6);
            weight += boxes[i].score + 1e-6;
            if (sum.count++ < 8) sum.score += boxes[i].score;
        }
        divide_box(&sum, weight);
        boxes[root] = sum;
    }
    count = keep_roots(boxes, count);
    sort_boxes(boxes, count, 1);
    for (int i = 0; i < count; i++) {
        boxes[i].link = i;
        for (int better = 0; better < i; better++)
            if (overlap(&boxes[better], &boxes[i], 1) > 0.65) boxes[i].link = better;
    }
    return keep_roots(boxes, count);
}

static int are_connected(const Box *a, const Box *b) {
    if (MODEL.plan == SCALED_PLAN) return overlap(a, b, 0) > MODEL.merge_overlap;
    double delta = 0.2 * (MIN(a->width, b->width) + MIN(a->height, b->height)) * 0.5, left = a->x - b->x, top = a->y - b->y;
    return fabs(left) <= delta && fabs(top) <= delta
        && fabs(left + a->width - b->width) <= delta && fabs(top + a->height - b->height) <= delta;
}

static int root_of(Box *boxes, int i) {
    while (boxes[i].link != i) i = boxes[i].link = boxes[boxes[i].link].link;
    return i;
}

/* Each connected set becomes its summed box, with its best score and its count. */
static int sum_connected_sets(Box *boxes, int count) {
    for (int i = 0; i < count; i++) {
        boxes[i].link = i;
        for (int other = 0; other < i; other++) {
            if (!are_connected(&boxes[i], &boxes[other])) continue;
            int first = root_of(boxes, i), second = root_of(boxes, other);
            boxes[MAX(first, second)].link = MIN(first, second);
        }
    }
    for (int i = 0; i < count; i++) {
        Box *root = &boxes[root_of(boxes, i)];
        if (root == &boxes[i]) continue;
        add_box(root, &boxes[i], 1);
        root->score = MAX(root->score, boxes[i].score);
        root->count++;
    }
    return keep_roots(boxes, count);
}

/* cv2.groupRectangles: means of sets that are large enough, less the weak ones inside others. */
static int group_like_opencv(Box *boxes, int count) {
    count = sum_connected_sets(boxes, count);
    for (int i = 0; i < count; i++) {
        Box *box = &boxes[i];
        float share = 1.0f / (float)box->count;
        box->x = rintf((float)box->x * share), box->y = rintf((float)box->y * share);
        box->width = rintf((float)box->width * share), box->height = rintf((float)box->height * share);
        box->link = box->count > MODEL.min_neighbors ? i : -1;
    }
    count = keep_roots(boxes, count);
    for (int i = 0; i < count; i++) {
        Box *inner = &boxes[i];
        inner->link = i;
        for (const Box *outer = boxes; outer < boxes + count; outer++) {
            double across = rint(outer->width * 0.2), down = rint(outer->height * 0.2);
            int is_inside = inner->x >= outer->x - across && inner->x + inner->width <= outer->x + outer->width + across
                         && inner->y >= outer->y - down && inner->y + inner->height <= outer->y + outer->height + down;
            if (outer != inner && is_inside && (outer->count > MAX(3, inner->count) || inner->count < 3)) inner->link = -1;
        }
    }
    return keep_roots(boxes, count);
}

/* Viola and Jones's merging: the means of connected sets, less those that overlap one twice as strong. */
static int group_by_overlap(Box *boxes, int count) {
    count = sum_connected_sets(boxes, count);
    for (Box *box = boxes; box < boxes + count; box++) {
        divide_box(box, box->count);
        box->score *= pow(box->count, 0.25);
    }
    for (int i = 0; i < count; i++) {
        boxes[i].link = i;
        for (const Box *other = boxes; other < boxes + count; other++)
            if (2 * boxes[i].score < other->score && overlap(&boxes[i], other, 1) > MODEL.shadow_overlap) boxes[i].link = -1;
    }
    return keep_roots(boxes, count);
}

/* A plain cascade's objects, each with its class in `link`. */
static int group(Box *boxes, int count) {
    sort_boxes(boxes, count, 0);
    if (MODEL.plan == PYRAMID_PLAN) count = group_by_score(boxes, count);
    else if (MODEL.plan == SCALED_PLAN) count = group_by_overlap(boxes, count);
    else if (MODEL.min_neighbors != 0) count = group_like_opencv(boxes, count);
    for (Box *box = boxes; box < boxes + count; box++) {
        if (MODEL.plan == OPENCV_PLAN) box->score = box->count + 0.99 * box->score / (1 + box->score);
        resize(box, MODEL.box_width, MODEL.box_height);
        box->link = 0;
    }
    return count;
}

/* ---- The verifier's networks: vj/detection/cropping.py, network.py ---- */

enum { NEAR_LOGIT, FIT_LOGIT, FIRST_OFFSET, FIRST_CLASS = 6 };
enum { CROP_OCTAVES = 10, FRACTION_BITS = 12, TILE_PIXELS = 6, TILE_CHANNELS = 16 };

/* A network's weights as floats, and two buffers that its layers read and write by turns. */
typedef struct { const Network *network; float *weights, *buffers[2]; uint8_t *crop; } Viewer;

/* Shifting a float16's bits into a float's place leaves it 2^112 too small. Tiny ones would be slow that way. */
static float from_half(uint16_t half) {
    union { uint32_t bits; float value; } normal;
    normal.bits = ((uint32_t)(half & 0x7FFF) << 13) + (112u << 23);
    float size = half & 0x7C00 ? normal.value : (float)(half & 0x3FF) * (1.0f / 16777216);
    return half & 0x8000 ? -size : size;
}

static Viewer lay_out_viewer(Arena *arena, const Network *network) {
    Viewer viewer = {network, TAKE(arena, float, 0), {NULL, NULL}, NULL};
    int width = network->width, height = network->height, channels = 3, largest = (width + 2) * (height + 2) * 3;
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
        int count = (layer->stride ? 9 : width * height) * channels * layer->channels;
        float *weights = TAKE(arena, float, count + layer->channels); /* A multiple of 16, so no gap follows. */
        for (int k = 0; k < count && weights; k++) weights[k] = from_half(layer->weights[k]);
        for (int k = 0; k < layer->channels && weights; k++) weights[count + k] = from_half(layer->biases[k]);
        width = layer->stride ? (width + layer->stride - 1) / layer->stride : 1;
        height = layer->stride ? (height + layer->stride - 1) / layer->stride : 1;
        channels = layer->channels;
        largest = MAX(largest, (width + 2) * (height + 2) * channels);
    }
    for (int k = 0; k < 2; k++) viewer.buffers[k] = TAKE(arena, float, largest);
    viewer.crop = TAKE(arena, uint8_t, network->width * network->height * 3);
    return viewer;
}

static int mix(int first, int second, int weight) { return (first * 256 + (second - first) * weight + 128) >> 8; }

/* The box with its context, as BGR, bilinearly from the octave nearest in scale. Outside the picture is grey. */
static void cut_crop(const Viewer *viewer, const Picture *octaves, const Box *box, int direction) {
    int width = viewer->network->width, height = viewer->network->height, level = 0;
    double context = viewer->network->context * sqrt(box->width * box->height);
    double step_x = (box->width + context) / width * direction, step_y = (box->height + context) / height;
    while (level + 1 < CROP_OCTAVES && 2.25 * (1 << 2 * level) < fabs(step_x * step_y)) level++;
    const Picture *source = &octaves[level];
    double unit = 1 << (FRACTION_BITS - level);
    int32_t half = 1 << (FRACTION_BITS - 1), last_x = (source->width - 1) << FRACTION_BITS, last_y = (source->height - 1) << FRACTION_BITS;
    int32_t first_x = (int32_t)rint((box->x + box->width / 2 - step_x * ((width - 1) / 2.0)) * unit) - half;
    int32_t first_y = (int32_t)rint((box->y + box->height / 2 - step_y * ((height - 1) / 2.0)) * unit) - half;
    int32_t move_x = (int32_t)rint(step_x * unit), right = (int32_t)(octaves->width * unit) - half;
    int32_t move_y = (int32_t)rint(step_y * unit), bottom = (int32_t)(octaves->height * unit) - half;
    int channels = source->channels;
    uint8_t *out = viewer->crop;
    for (int32_t row = 0, y = first_y; row < height; row++, y += move_y) {
        int32_t inner_y = CLAMP(y, 0, last_y), weight_y = inner_y >> (FRACTION_BITS - 8) & 255;
        const uint8_t *upper = source->pixels + (inner_y >> FRACTION_BITS) * source->stride;
        const uint8_t *lower = inner_y < last_y ? upper + source->stride : upper;
        for (int32_t column = 0, x = first_x; column < width; column++, x += move_x, out += 3) {
            int32_t inner_x = CLAMP(x, 0, last_x), weight_x = inner_x >> (FRACTION_BITS - 8) & 255;
            int left = (inner_x >> FRACTION_BITS) * channels, next = inner_x < last_x ? left + channels : left;
            out[0] = out[1] = out[2] = 128;
            if (x < -half || x >= right || y < -half || y >= bottom) continue;
            for (int k = 0; k < MIN(channels, 3); k++)
                out[2 - k] = (uint8_t)mix(mix(upper[left + k], upper[next + k], weight_x), mix(lower[left + k], lower[next + k], weight_x), weight_y);
            if (channels == 1) out[0] = out[1] = out[2];
        }
    }
}

/* (value - the colour's mean) / (deviation + 6) + (the colour's mean - 128) / 96, inside a border of zeros. */
static void standardise(const Viewer *viewer) {
    int width = viewer->network->width, height = viewer->network->height, area = width * height;
    const uint8_t *crop = viewer->crop;
    float *out = viewer->buffers[0], shifts[3];
    int32_t totals[3] = {0, 0, 0};
    uint32_t squares = 0;
    for (int item = 0; item < 3 * area; item++) squares += (uint32_t)(crop[item] * crop[item]);
    for (int pixel = 0; pixel < area; pixel++)
        for (int k = 0; k < 3; k++) totals[k] += crop[3 * pixel + k];
    double spread = (double)squares * area;
    for (int k = 0; k < 3; k++) spread -= (double)totals[k] * totals[k];
    double gain = 1 / (sqrt(spread / (3.0 * area * area)) + 6);
    for (int k = 0; k < 3; k++) shifts[k] = (float)(((double)totals[k] / area - 128) / 96 - (double)totals[k] / area * gain);
    for (int item = 0; item < (width + 2) * (height + 2) * 3; item++) out[item] = 0;
    for (int y = 0; y < height; y++) {
        float *restrict row = out + ((y + 1) * (width + 2) + 1) * 3;
        for (int x = 0; x < width; x++)
            for (int k = 0; k < 3; k++) row[3 * x + k] = (float)crop[(y * width + x) * 3 + k] * (float)gain + shifts[k];
    }
}

/* For a few pixels and channels: the sums over their patches, which are `rows` stretches of `length` inputs. */
static void multiply_tile(const float *const patches[TILE_PIXELS], int rows, int pitch, int length,
                          const float *weights, int channels, float sums[TILE_PIXELS][TILE_CHANNELS]) {
#if defined(__GNUC__) && (defined(__AVX__) || defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
#ifdef __AVX__
    typedef float Lanes __attribute__((vector_size(32), aligned(4), may_alias));
#else
    typedef float Lanes __attribute__((vector_size(16), aligned(4), may_alias));
#endif
#else
    typedef float Lanes;
#endif
    /* Six pixels by two vectors fill twelve registers. */
    for (int first = 0; first < TILE_CHANNELS; first += 2 * (int)(sizeof(Lanes) / sizeof(float))) {
        Lanes a0 = {0}, a1 = a0, b0 = a0, b1 = a0, c0 = a0, c1 = a0, d0 = a0, d1 = a0, e0 = a0, e1 = a0, f0 = a0, f1 = a0;
        const float *weight = weights + first;
        for (int row = 0; row < rows; row++)
            for (ptrdiff_t at = row * pitch; at < row * pitch + length; at++, weight += channels) {
                Lanes low = ((const Lanes *)weight)[0], high = ((const Lanes *)weight)[1];
                a0 += low * patches[0][at], a1 += high * patches[0][at];
                b0 += low * patches[1][at], b1 += high * patches[1][at];
                c0 += low * patches[2][at], c1 += high * patches[2][at];
                d0 += low * patches[3][at], d1 += high * patches[3][at];
                e0 += low * patches[4][at], e1 += high * patches[4][at];
                f0 += low * patches[5][at], f1 += high * patches[5][at];
            }
        const Lanes results[TILE_PIXELS][2] = {{a0, a1}, {b0, b1}, {c0, c1}, {d0, d1}, {e0, e1}, {f0, f1}};
        for (int pixel = 0; pixel < TILE_PIXELS; pixel++)
            for (int k = 0; k < 2; k++) ((Lanes *)&sums[pixel][first])[k] = results[pixel][k];
    }
}

/* Take the crop through all layers: 3x3 convolutions or dense ones, with ReLU between. Returns the outputs. */
static const float *run_network(const Viewer *viewer) {
    const Network *network = viewer->network;
    const float *weights = viewer->weights;
    int width = network->width, height = network->height, inputs = 3;
    for (int number = 0; number < network->layer_count; number++) {
        int stride = network->layers[number].stride, channels = network->layers[number].channels;
        int is_last = number + 1 == network->layer_count, border = !is_last && network->layers[number + 1].stride;
        int pitch = (width + 2) * inputs, rows = stride ? 3 : 1, length = stride ? 3 * inputs : width * height * inputs;
        const float *in = viewer->buffers[number % 2], *biases = weights + rows * length * channels;
        float *out = viewer->buffers[1 - number % 2], least = is_last ? -HUGE_VALF : 0;
        width = stride ? (width + stride - 1) / stride : 1;
        height = stride ? (height + stride - 1) / stride : 1;
        if (border) for (int item = 0; item < (width + 2) * (height + 2) * channels; item++) out[item] = 0;
        for (int first = 0; first < width * height; first += TILE_PIXELS) {
            const float *patches[TILE_PIXELS];
            float *targets[TILE_PIXELS], sums[TILE_PIXELS][TILE_CHANNELS];
            for (int k = 0; k < TILE_PIXELS; k++) {
                int pixel = MIN(first + k, width * height - 1), y = pixel / width, x = pixel % width;
                patches[k] = in + stride * (y * pitch + x * inputs);
                targets[k] = out + ((y + border) * (width + 2 * border) + x + border) * channels;
            }
            for (int channel = 0; channel < channels; channel += TILE_CHANNELS) {
                multiply_tile(patches, rows, pitch, length, weights + channel, channels, sums);
                for (int k = 0; k < TILE_PIXELS; k++) {
                    float *restrict target = targets[k] + channel;
                    for (int j = 0; j < TILE_CHANNELS; j++) target[j] = MAX(sums[k][j] + biases[channel + j], least);
                }
            }
        }
        weights = biases + channels;
        inputs = channels;
    }
    return viewer->buffers[network->layer_count % 2];
}

/* ---- Verification: vj/detection/verification.py ---- */

typedef struct { Box box; double near, fit; int look; } Judged;

static double finite_or_zero(float value) { return value - value == 0 ? value : 0; }
static double sigmoid(double logit) { return 0.5 + 0.5 * tanh(logit / 2); }

static void keep_inside(Box *box, const Picture *picture) {
    double x = CLAMP(box->x, 0, picture->width - 1), y = CLAMP(box->y, 0, picture->height - 1);
    box->width = CLAMP(box->x + box->width, x + 1, picture->width) - x;
    box->height = CLAMP(box->y + box->height, y + 1, picture->height) - y;
    box->x = x, box->y = y;
}

/* Score and correct one box. `classes` gets their probabilities, unless it is null. */
static Judged look(const Viewer *viewer, const Picture *octaves, Box box, int direction, double *classes) {
    cut_crop(viewer, octaves, &box, direction);
    standardise(viewer);
    const float *outputs = run_network(viewer);
    double offsets[4], highest = -HUGE_VAL, total = 0;
    for (int k = 0; k < 4; k++) offsets[k] = CLAMP(0.2 * finite_or_zero(outputs[FIRST_OFFSET + k]), -1, 1);
    double x = box.x + box.width / 2 + direction * offsets[0] * box.width, y = box.y + box.height / 2 + offsets[1] * box.height;
    box.width *= exp(offsets[2]), box.height *= exp(offsets[3]);
    box.x = x - box.width / 2, box.y = y - box.height / 2;
    keep_inside(&box, octaves);
    int class_count = classes ? MODEL.class_count : 0;
    for (int k = 0; k < class_count; k++) highest = MAX(highest, finite_or_zero(outputs[FIRST_CLASS + k]));
    for (int k = 0; k < class_count; k++) total += classes[k] = exp(finite_or_zero(outputs[FIRST_CLASS + k]) - highest);
    for (int k = 0; k < class_count; k++) classes[k] /= total;
    Judged judged = {box, sigmoid(finite_or_zero(outputs[NEAR_LOGIT])), sigmoid(finite_or_zero(outputs[FIT_LOGIT])), 0};
    return judged;
}

/* The corrected boxes that are worth another look, best first. The very best always is. */
static int promising(const Judged *judged, int count, Box *boxes) {
    for (int i = 0; i < count; i++) {
        boxes[i] = judged[i].box;
        boxes[i].score = judged[i].near * (1 + judged[i].fit);
        boxes[i].count = judged[i].near >= LIKELY;
        boxes[i].order = i;
    }
    sort_boxes(boxes, count, 1);
    for (int i = 0; i < count; i++) boxes[i].link = i == 0 || judged[boxes[i].order].near >= LEAST_NEAR ? i : -1;
    count = keep_roots(boxes, count);
    suppress(boxes, count, SAME_BOX);
    return keep_roots(boxes, count);
}

/* Suppression with voting. Writes each group, with its likeliest class in `link`, and its classes' probabilities. */
static int merge_verdicts(const Judged *verdicts, const double *classes, int verdict_count,
                          const Judged *first_look, int proposal_count, Box *boxes, Box *groups, double *means) {
    int count = 0, group_count = 0, class_count = MODEL.class_count;
    for (int i = 0; i < verdict_count; i++) {
        boxes[count] = verdicts[i].box;
        boxes[count].score = verdicts[i].near * verdicts[i].fit;
        boxes[count].order = i;
        count += boxes[count].score >= LEAST_SCORE;
    }
    sort_boxes(boxes, count, 1);
    int member_count = count;
    for (int i = 0; i < proposal_count; i++) /* Voters come last, so they can join a group but lead none. */
        if (first_look[i].near >= LEAST_NEAR) boxes[count] = first_look[i].box, boxes[count++].score = first_look[i].near;
    suppress(boxes, count, SAME_OBJECT);

    for (int leader = 0; leader < member_count; leader++) {
        if (boxes[leader].link != leader) continue;
        Box sum = {0, 0, 0, 0, 0, 0, 0, 0};
        double total = 0, votes = 0, best_fits[MOST_LOOKS] = {0}, worst_fit = 1;
        for (int k = 0; k < class_count; k++) means[k] = 0;
        for (int i = leader; i < count; i++) {
            if (boxes[i].link != leader) continue;
            sum.count++;
            if (i >= member_count) { votes += boxes[i].score; continue; }
            double weight = pow(boxes[i].score, 4);
            add_box(&sum, &boxes[i], weight);
            sum.score += weight * boxes[i].score;
            for (int k = 0; k < class_count; k++) means[k] += weight * classes[boxes[i].order * class_count + k];
            total += weight;
            double *best_fit = &best_fits[verdicts[boxes[i].order].look];
            *best_fit = MAX(*best_fit, boxes[i].score);
        }
        divide_box(&sum, total);
        double fit = sum.score / total;
        for (int k = 0; k < MODEL.judge_looks; k++) worst_fit = MIN(worst_fit, best_fits[k]);
        sum.score = cbrt(fit * fit * MAX(worst_fit, LEAST_AGREEMENT * fit) * (votes + 0.1) / (votes + 1));
        for (int k = 0; k < class_count; k++) means[k] /= total;
        for (int k = 0; k < class_count; k++) sum.link = means[k] > means[sum.link] ? k : sum.link;
        groups[group_count++] = sum;
        means += class_count;
    }
    return group_count;
}

/* Writes an object for each likely class of each group, with the class in `link`. */
static int list_objects(const Box *groups, const double *means, int group_count, Box *objects) {
    int object_count = 0;
    for (const Box *box = groups; box < groups + group_count; box++, means += MODEL.class_count) {
        double rival = 0;
        for (const Box *other = groups; other < groups + MIN(group_count, MOST_RIVALS); other++)
            if (other->link == box->link && other->score > box->score && overlap(box, other, 1) > NESTED)
                rival = MAX(rival, other->score);
        for (int k = 0; k < MODEL.class_count; k++) {
            Box *object = &objects[object_count];
            *object = *box;
            object->score = box->score * (1 - NESTED_DOUBT * rival) * means[k];
            object->order = 2 * object_count + (k == box->link);
            object->link = k;
            object_count += object->score >= LEAST_SCORE;
        }
    }
    sort_boxes(objects, object_count, 1);
    for (int i = 0; i < object_count; i++) { /* Each class's threshold comes to lie at 0.5. */
        double threshold = MODEL.thresholds[objects[i].link], for_it = objects[i].score * (1 - threshold);
        objects[i].score = for_it / (for_it + threshold * (1 - objects[i].score)) * (objects[i].order % 2 ? 1 : 0.499);
        objects[i].order = i;
    }
    return object_count;
}

static int most_proposals(const Picture *picture) {
    return (int)(MODEL.proposals * CLAMP((double)picture->width * picture->height / MODEL.usual_area, 1, MOST_GROWTH));
}

/* From the candidates to the objects, which take their place. */
static void verify(Arena *arena, const Picture *picture, Candidates *candidates) {
    int most = most_proposals(picture), most_verdicts = MODEL.judge_looks * most, verdict_count = 0;
    Picture octaves[CROP_OCTAVES];
    octaves[0] = *picture;
    for (int level = 1; level < CROP_OCTAVES; level++) octaves[level] = halved(arena, &octaves[level - 1], 1);
    Viewer screen = lay_out_viewer(arena, MODEL.screen), judge = lay_out_viewer(arena, MODEL.judge);
    Judged *first_look = TAKE(arena, Judged, most), *later_look = TAKE(arena, Judged, most);
    Judged *verdicts = TAKE(arena, Judged, most_verdicts);
    double *classes = TAKE(arena, double, most_verdicts * MODEL.class_count);
    double *means = TAKE(arena, double, most_verdicts * MODEL.class_count);
    Box *groups = TAKE(arena, Box, most_verdicts);
    Box *boxes = TAKE(arena, Box, most_verdicts + most), *objects = TAKE(arena, Box, most_verdicts * MODEL.class_count);
    if (!arena->memory) return;

    Box *windows = candidates->boxes;
    sort_boxes(windows, candidates->count, 1);
    int count = MIN(candidates->count, WINDOWS_PER_PROPOSAL * most);
    suppress(windows, count, SAME_PROPOSAL);
    count = keep_roots(windows, count);
    int proposal_count = count = MIN(count, most);
    for (int i = 0; i < count; i++) {
        resize(&windows[i], PROPOSAL_SHARE, PROPOSAL_SHARE);
        keep_inside(&windows[i], picture);
        first_look[i] = look(&screen, octaves, windows[i], 1, NULL);
    }
    const Judged *latest = first_look;
    for (int number = 1; number < MODEL.screen_looks + MODEL.judge_looks; number++) {
        int is_judge = number >= MODEL.screen_looks, direction = MODEL.mirrors && number % 2 ? -1 : 1;
        Judged *results = is_judge ? verdicts + verdict_count : later_look;
        count = promising(latest, count, boxes);
        int likely_count = 0;
        for (int i = 0; i < count; i++) likely_count += boxes[i].count;
        count = is_judge ? MIN(count, MAX(MODEL.shortlist, likely_count)) : count;
        for (int i = 0; i < count; i++) {
            double *probabilities = is_judge ? classes + verdict_count++ * MODEL.class_count : NULL;
            results[i] = look(is_judge ? &judge : &screen, octaves, boxes[i], direction, probabilities);
            results[i].look = number - MODEL.screen_looks;
        }
        latest = results;
    }
    int group_count = merge_verdicts(verdicts, classes, verdict_count, first_look, proposal_count, boxes, groups, means);
    candidates->count = list_objects(groups, means, group_count, objects);
    candidates->boxes = objects;
}

/* ---- The pipeline: vj/detection/pipelines.py, detector.py ---- */

static void find_objects(Arena *arena, const Picture *picture, Candidates *candidates) {
    Pyramid pyramid;
    build_pyramid(arena, picture, &pyramid);
    Arena counting = {NULL, 0, 0};
    candidates->count = 0;
    candidates->capacity = MODEL.screen ? 2 * WINDOWS_PER_PROPOSAL * most_proposals(picture)
                                        : 256 + (int)MIN(scan(&counting, MODEL.cascades, &pyramid, NULL) / 50, 5e6);
    candidates->boxes = TAKE(arena, Box, candidates->capacity);
    for (int number = 0; number < MODEL.cascade_count; number++) scan(arena, &MODEL.cascades[number], &pyramid, candidates);
    if (MODEL.screen) verify(arena, MODEL.in_colour ? picture : &pyramid.octaves[0][0], candidates);
    else if (arena->memory) candidates->count = group(candidates->boxes, candidates->count);
}

size_t PREFIX_workspace(int width, int height) {
    if (width < 1 || height < 1 || MAX(width, height) > 1 << 17 || (double)width * height > 175e6) return 0;
    Arena counting = {NULL, 0, 0};
    Picture picture = {NULL, width, height, 0, 3};
    Candidates candidates;
    find_objects(&counting, &picture, &candidates);
    return counting.most + 32 > SIZE_MAX / 2 ? 0 : (size_t)counting.most + 32;
}

int PREFIX_detect(const uint8_t *pixels, int width, int height, int stride, int channels,
                  void *workspace, vj_detection *found, int capacity) {
    if (!pixels || !workspace || capacity < 0 || (capacity && !found) || !PREFIX_workspace(width, height)) return -1;
    if ((channels != 1 && channels != 3 && channels != 4) || stride < width * channels) return -1;
    Arena arena = {(uint8_t *)workspace + (32 - (uintptr_t)workspace % 32) % 32, 0, 0};
    Picture picture = {pixels, width, height, (size_t)stride, channels};
    Candidates objects;
    find_objects(&arena, &picture, &objects);
    for (int i = 0; i < objects.count; i++) objects.boxes[i].score = rint(objects.boxes[i].score * 1e4) / 1e4;
    sort_boxes(objects.boxes, objects.count, 1);

    int count = 0;
    for (const Box *box = objects.boxes; box < objects.boxes + objects.count && count < capacity; box++) {
        int x = (int)MAX(rint(box->x), 0), right = (int)MIN(rint(box->x) + rint(box->width), width);
        int y = (int)MAX(rint(box->y), 0), bottom = (int)MIN(rint(box->y) + rint(box->height), height);
        int is_wanted_size = right - x >= MODEL.min_size && (MODEL.max_size <= 0 || right - x <= MODEL.max_size);
        if (right <= x || bottom <= y || (MODEL.screen && !is_wanted_size)) continue;
        if (box->score < MODEL.threshold || box->count <= MODEL.min_neighbors) continue;
        vj_detection detection = {x, y, right - x, bottom - y, box->score, MODEL.labels[box->link], box->link};
        found[count++] = detection;
    }
    return count;
}

/* ---- A program for PGM and PPM files ---- */

#ifdef VJ_MAIN
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The next number and the one byte after it, or -1. Comments are passed over. */
static long read_number(FILE *file) {
    int byte = getc(file);
    for (; byte == '#' || isspace(byte); byte = getc(file))
        if (byte == '#') while ((byte = getc(file)) != '\n' && byte != '\r' && byte != EOF) {}
    long number = isdigit(byte) ? 0 : -1;
    for (; isdigit(byte) && number < 1000000; byte = getc(file)) number = 10 * number + byte - '0';
    return number;
}

static uint8_t *read_picture(FILE *file, Picture *picture) {
    int kind = getc(file) == 'P' ? getc(file) : 0;
    if (kind != '2' && kind != '3' && kind != '5' && kind != '6') return NULL;
    picture->channels = kind == '2' || kind == '5' ? 1 : 3;
    picture->width = (int)read_number(file);
    picture->height = (int)read_number(file);
    long white = read_number(file);
    if (white < 1 || white > 255 || !PREFIX_workspace(picture->width, picture->height)) return NULL;
    size_t size = (size_t)picture->width * picture->height * picture->channels, count = 0;
    uint8_t *pixels = (uint8_t *)malloc(size);
    if (pixels && kind >= '5') count = fread(pixels, 1, size, file);
    for (long value; pixels && kind < '5' && count < size && (value = read_number(file)) >= 0;) pixels[count++] = (uint8_t)value;
    for (size_t item = 0; item < count && white < 255; item++) pixels[item] = (uint8_t)rint(MIN(pixels[item], white) * 255.0 / (double)white);
    if (count == size) return pixels;
    free(pixels);
    return NULL;
}

static void print_row(const char *path, const vj_detection *found) {
    const char *quote = strpbrk(path, ",;\t\r\n\"") ? "\"" : "";
    printf("%s%s", quote, strchr("=+-@\t\r\n ", path[0]) ? "./" : ""); /* So no spreadsheet takes it for a formula. */
    for (; *path; path++) printf(*path == '"' ? "\"%c" : "%c", *path);
    char score[400];
    int length = snprintf(score, sizeof score, "%.4f", found->score);
    while (score[length - 1] == '0' && score[length - 2] != '.') length--;
    printf("%s,%d,%d,%d,%d,%.*s", quote, found->x, found->y, found->width, found->height, length, score);
    printf("%s%s\n", MODEL.has_labels ? "," : "", MODEL.csv_labels[found->class_index]);
}

int main(int count, char **paths) {
    enum { CAPACITY = 100000 };
    static vj_detection found[CAPACITY];
    int status = 0;
    if (count < 2) return fputs("Give PGM or PPM files of 8 bits.\n", stderr), 2;
    puts(MODEL.has_labels ? "image,x,y,width,height,score,label" : "image,x,y,width,height,score");
    for (int number = 1; number < count; number++) {
        Picture picture = {NULL, 0, 0, 0, 0};
        FILE *file = fopen(paths[number], "rb");
        uint8_t *pixels = file ? read_picture(file, &picture) : NULL;
        void *workspace = pixels ? malloc(PREFIX_workspace(picture.width, picture.height)) : NULL;
        int objects = PREFIX_detect(pixels, picture.width, picture.height, picture.width * picture.channels,
                                    picture.channels, workspace, found, CAPACITY);
        const char *problem = !file ? "cannot be opened" : !pixels ? "not a whole PGM or PPM file of 8 bits" : "out of memory";
        if (objects < 0) status = 1, fprintf(stderr, "Error: %s: %s\n", paths[number], problem);
        for (int k = 0; k < objects; k++) print_row(paths[number], &found[k]);
        if (file) fclose(file);
        free(pixels);
        free(workspace);
    }
    return status;
}
#endif /* VJ_MAIN */
#endif /* VJ_HEADER_ONLY */
