/* ---- The scan: vj/detection/candidates.py, levels.py ---- */

/* A level is scanned in strips, so that their integrals stay small. OpenCV's rules need whole rows. */
static int strip_columns(const Level *level, const Picture *picture, int all_columns) {
    if (MODEL.plan != PYRAMID_PLAN || level->step != (int)level->step) return all_columns;
    return is_small(picture) ? VJ_CLAMP(48 / (int)level->step, 8, 24)
                             : VJ_MAX(128 - level->window_width / (int)level->step, 64);
}

/* Without memory, it only counts what it would take. Returns how many windows there are. */
static double scan_level(Arena *arena, const Pyramid *pyramid, const Level *level, int number, Hits *hits) {
    int all_columns = row_count(level->width, level->window_width, level->step);
    int columns = strip_columns(level, &pyramid->octaves[0][0], all_columns);
    uint64_t used = arena->used;
    for (int first = 0; first < all_columns; first += columns, arena->used = used) {
        Level strip = *level;
        strip.left += place_of(first, level->step);
        if (columns < all_columns)
            strip.width = place_of(VJ_MIN(columns, all_columns - first) - 1, level->step) + level->window_width;
        Band band;
        Windows windows;
        band.cascade = &MODEL.cascades[level->cascade];
        band.level = &strip;
        band.level_number = number;
        lay_out_band(arena, pyramid, &band);
        lay_out_windows(arena, (uint64_t)band.window_rows * band.columns, &windows);
        if (!arena->memory) break;
        start_band(&band, pyramid);
        for (int row = 0; row < level->rows; row += band.window_rows) {
            int rows = VJ_MIN(band.window_rows, level->rows - row);
            int bottom = place_of(row + rows - 1, level->step) + level->window_height;
            slide_band(&band, pyramid, place_of(row, level->step), bottom);
            scan_band(&band, row, rows, &windows, hits);
        }
    }
    arena->used = used;
    return (double)level->rows * all_columns;
}

/* What a scan needs, whatever the pixels are. */
typedef struct { uint64_t bytes; double windows; int level_count; } Needs;

static Needs needs_of_scan(const Picture *picture) {
    Arena counting = {NULL, UINT64_MAX, 0, 0};
    Pyramid pyramid;
    build_pyramid(&counting, picture, &pyramid);
    Needs needs = {0, 0, list_levels(&pyramid, NULL)};
    for (const Cascade *cascade = MODEL.cascades; cascade < MODEL.cascades + MODEL.cascade_count; cascade++) {
        Walk walk = start_walk(cascade, picture);
        Level level;
        for (int number = 0; next_level(cascade, &pyramid, &walk, number, &level); number++)
            if (level.rows) needs.windows += scan_level(&counting, &pyramid, &level, 0, NULL);
    }
    needs.bytes = counting.most;
    return needs;
}

static Box box_of(const Hit *hit, const Level *level) {
    double scale = level->scale;
    Box box = {hit->x * scale, hit->y * scale, level->window_width * scale, level->window_height * scale,
               hit->margin, 0, 0, 1};
    /* vj goes by tiles of 64 rows and 128 columns of windows, and OpenCV by whole rows. */
    int64_t x = hit->x - level->left, row = (int64_t)((hit->y - level->top) / level->step + 0.5);
    int64_t column = level->step == (int)level->step ? x / (int)level->step : x;
    int64_t by_tiles = row / 64 << 27 | column / 128 << 13 | row % 64 << 7 | column % 128;
    box.order = (int64_t)hit->level << 42 | (MODEL.plan == OPENCV_PLAN ? row << 21 | column : by_tiles);
    if (MODEL.plan == OPENCV_PLAN) {
        box.x = rintf((float)box.x), box.y = rintf((float)box.y);
        box.width = rintf((float)box.width), box.height = rintf((float)box.height);
    }
    return box;
}

/* The windows that pass, at the start of the arena. They have all the room that the scan itself leaves. */
static Boxes scan(Arena *arena, const Picture *picture) {
    Boxes passed = {(Box *)arena->memory, 0};
    Needs needs = needs_of_scan(picture);
    Level *levels = VJ_TAKE(arena, Level, needs.level_count);
    uint64_t start = arena->used, spare = arena->size - VJ_MIN(arena->size, start + needs.bytes + VJ_ALIGNMENT);
    Hits hits = {NULL, 0, (int)VJ_MIN(spare / sizeof(Hit), INT32_MAX / 8)};
    hits.items = VJ_TAKE(arena, Hit, hits.capacity);
    Pyramid pyramid;
    build_pyramid(arena, picture, &pyramid);
    list_levels(&pyramid, levels);
    for (int number = 0; number < needs.level_count; number++)
        scan_level(arena, &pyramid, &levels[number], number, &hits);

    arena->used = start;
    Box *boxes = VJ_TAKE(arena, Box, hits.count);
    if (hits.count > hits.capacity) arena->most = UINT64_MAX;
    if (is_full(arena)) return passed;
    passed.count = hits.count;
    for (int i = hits.count - 1; i >= 0; i--) { /* The boxes lie over the hits, and are larger. */
        Hit hit;
        memcpy(&hit, &hits.items[i], sizeof hit);
        boxes[i] = box_of(&hit, &levels[hit.level]);
    }
    memmove(passed.items, boxes, sizeof(Box) * (size_t)passed.count);
    arena->used = 0;
    VJ_TAKE(arena, Box, passed.count);
    return passed;
}
