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

/* A window that passed, with its corner on its level. Those past the capacity are only counted. */
typedef struct { double margin; int32_t x, y, level; } Hit;
typedef struct { Hit *items; int count, capacity; } Hits;

static void lay_out_windows(Arena *arena, uint64_t count, Windows *windows) {
    windows->origins = VJ_TAKE(arena, int32_t, count);
    windows->reached = VJ_TAKE(arena, int32_t, count);
    windows->is_alive = VJ_TAKE(arena, uint8_t, count);
    windows->inverse_deviations = VJ_TAKE(arena, float, count);
    windows->values = VJ_TAKE(arena, float, count);
    windows->sums = VJ_TAKE(arena, double, count);
    windows->margins = VJ_TAKE(arena, double, MODEL.late_stages > 1 ? count : 0);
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
#define VJ_SUM(corners, at) (corners.top_left[at] - corners.top_right[at] - corners.bottom_left[at] + corners.bottom_right[at])

/* A tilted rectangle hangs from its top corner: its width runs down to the right, and its height down to the left. */
static inline Corners corners_of(const Band *band, int plane, int x, int y, int width, int height) {
    const uint32_t *row = band->planes[plane] + (ptrdiff_t)y * band->pitch;
    ptrdiff_t leftward = plane == VJ_TILTED ? height : 0, downward = plane == VJ_TILTED ? width * band->pitch : 0;
    ptrdiff_t down = (ptrdiff_t)height * band->pitch;
    Corners corners = {row + band->places[x], row + downward + band->places[x + width],
                       row + down + band->places[x - leftward], row + down + downward + band->places[x + width - leftward]};
    return corners;
}

/* In the scaled plan, edges are rounded, and a rectangle is reweighted so that its mean counts as before. */
static inline Corners weighted_corners(const Band *band, int plane, const WeightedRectangle *box, float *weight) {
    const Level *level = band->level;
    double scale = level->feature_scale;
    *weight = box->weight;
    if (MODEL.plan != SCALED_PLAN || scale == 1) return corners_of(band, plane, box->x, box->y, box->width, box->height);
    int x = rounded(box->x * scale), width = rounded((box->x + box->width) * scale) - x, rim = 2 * rounded(scale);
    int y = rounded(box->y * scale), height = rounded((box->y + box->height) * scale) - y;
    double growth = (double)(level->window_width - rim) * (level->window_height - rim)
                  / ((band->cascade->width - 2) * (band->cascade->height - 2));
    *weight = (float)(box->weight * (growth * (box->width * box->height) / VJ_MAX((double)width * height, 1)));
    return corners_of(band, plane, x, y, width, height);
}

/* In float and in OpenCV's order, so that a value next to a threshold falls on the same side. */
static void haar_values(const Band *band, const Node *node, const Windows *windows) {
    float *VJ_RESTRICT values = windows->values, weight_a, weight_b, weight_c;
    Corners a = weighted_corners(band, node->plane, &node->rectangles[0], &weight_a);
    Corners b = weighted_corners(band, node->plane, &node->rectangles[1], &weight_b);
    FOR_EACH_WINDOW(windows, values[i] = (float)(int32_t)VJ_SUM(a, at) * weight_a + (float)(int32_t)VJ_SUM(b, at) * weight_b);
    if (node->rectangles[2].weight != 0) {
        Corners c = weighted_corners(band, node->plane, &node->rectangles[2], &weight_c);
        FOR_EACH_WINDOW(windows, values[i] += (float)(int32_t)VJ_SUM(c, at) * weight_c);
    }
    if (node->plane != VJ_RED && node->plane != VJ_BLUE)
        for (int i = 0; i < windows->count; i++) values[i] *= windows->inverse_deviations[i];
}

/* -1, which goes left, where the code of Liao and others' 3x3 pattern is in the node's subset. */
static void lbp_values(const Band *band, const Node *node, const Windows *windows) {
    static const int bits[9] = {128, 64, 32, 1, 0, 16, 2, 4, 8};
    const WeightedRectangle *cell = &node->rectangles[0];
    const uint32_t *subset = band->cascade->subsets + node->entries;
    Corners cells[9];
    for (int k = 0; k < 9; k++)
        cells[k] = corners_of(band, VJ_GREY, cell->x + k % 3 * cell->width, cell->y + k / 3 * cell->height, cell->width, cell->height);
    FOR_EACH_WINDOW(windows, {
        int code = 0;
        for (int k = 0; k < 9; k++) code |= VJ_SUM(cells[k], at) >= VJ_SUM(cells[4], at) ? bits[k] : 0;
        windows->values[i] = subset[code >> 5] >> (code & 31) & 1 ? -1.0f : 1.0f;
    });
}

static void add_node(const Band *band, const Node *node, const Windows *windows) {
    const float *values = windows->values;
    double *VJ_RESTRICT sums = windows->sums;
    int32_t *VJ_RESTRICT reached = windows->reached;
    const Node n = *node;
    int count = windows->count;
    if (n.kind == LBP_NODE) lbp_values(band, node, windows);
    else haar_values(band, node, windows);
    if (n.kind == VJ_TABLE) {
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
    double area = (double)width * height, limit = band->cascade->flat_limit, *VJ_RESTRICT spreads = windows->sums;
    Corners grey = corners_of(band, VJ_GREY, rim, rim, width, height), squares = corners_of(band, VJ_SQUARES, rim, rim, width, height);
    FOR_EACH_WINDOW(windows, spreads[i] = VJ_SUM(squares, at));
    if (band->planes[VJ_HIGH_SQUARES]) { /* The sums of the squares' high bytes and of their low bytes each fit in 32 bits. */
        Corners high = corners_of(band, VJ_HIGH_SQUARES, rim, rim, width, height);
        FOR_EACH_WINDOW(windows, spreads[i] = VJ_SUM(high, at) * 256.0 + (uint32_t)(VJ_SUM(squares, at) - (VJ_SUM(high, at) << 8)));
    }
    FOR_EACH_WINDOW(windows, { double total = (int32_t)VJ_SUM(grey, at); spreads[i] = spreads[i] * area - total * total; });
    for (int i = 0; i < windows->count; i++) {
        float inverse = (float)(1 / sqrt(VJ_MAX(spreads[i], 1e-9)));
        windows->inverse_deviations[i] = inverse;
        windows->is_alive[i] = spreads[i] > 0 && inverse * area < limit;
    }
}

static void add_hit(const Band *band, int32_t origin, double margin, Hits *hits) {
    const Level *level = band->level;
    int32_t x = level->left + origin % band->pitch * band->period, y = level->top + band->top + origin / band->pitch;
    Hit hit = {margin, x, y, band->level_number};
    if (MODEL.verifier && margin < MODEL.verifier->least_margin) return;
    if (hits->count < hits->capacity) hits->items[hits->count] = hit;
    hits->count += hits->count <= hits->capacity;
}

/* Test the sums after one stage. Windows that get far enough become hits as they leave. */
static void end_stage(const Band *band, int number, Windows *windows, Hits *hits) {
    int stages_left = band->cascade->stage_count - 1 - number, count = windows->count, living = 0;
    double threshold = band->cascade->stages[number].threshold, *sums = windows->sums;
    uint8_t *VJ_RESTRICT is_alive = windows->is_alive;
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
            add_hit(band, windows->origins[i], margin, hits);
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

static void scan_band(const Band *band, int first_row, int rows, Windows *windows, Hits *hits) {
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
        end_stage(band, number, windows, hits);
    }
}
