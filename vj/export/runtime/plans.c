/* ---- Scan plans: vj/detection/plans ---- */

/* One scale: the part at (left, top) of an octave shrunk by the ratios. Only the scaled plan enlarges the window. */
typedef struct {
    int cascade, number, octave, left, top, width, rows, window_width, window_height;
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
    double of_side = MODEL.smallest_share * VJ_MAX(picture->width, picture->height);
    Walk walk = {MODEL.min_size / share, most / share, 1, 0, -1};
    if (MODEL.verifier) walk.most = VJ_BEYOND_MAX_SIZE * most / share;
    if (MODEL.min_size <= 0 && MODEL.verifier) {
        double native = share * sqrt(cascade->width * cascade->height);
        double size = MODEL.smallest_pixels > 0 ? MODEL.smallest_pixels : native;
        while (size > native && size > of_side * sqrt(MODEL.scale_factor)) size /= MODEL.scale_factor;
        walk.least = VJ_MIN(cascade->width * size / native, VJ_MAX(walk.most / 3, cascade->width));
    } else if (MODEL.min_size <= 0) {
        walk.least = VJ_MAX(VJ_MIN(VJ_MIN(MODEL.smallest_pixels, of_side), most / 2), cascade->width * share) / share;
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
    level->left = -(int)rint(level->window_width * VJ_EDGE);
    level->top = -(int)rint(level->window_height * VJ_EDGE);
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
    level->step = VJ_MAX(rounded(scale * MODEL.step), 1);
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
    if (!walk->stripes) walk->stripes = VJ_MAX((width - cascade->width + 32) / 32, 1);
    if (width < cascade->width || height < cascade->height) return 1;
    if (MODEL.step <= 0) level->step = scale < 2 ? 2 : 1;
    level->rows = row_count(height, cascade->height, level->step);
    if (MODEL.step <= 0) { /* OpenCV shares rows out between stripes, and may drop the last one. */
        int rows_per_stripe = ((height - cascade->height + 1) / (int)level->step + walk->stripes - 1) / walk->stripes;
        level->rows = VJ_MIN(level->rows, walk->stripes * VJ_MAX(rows_per_stripe, 1));
    }
    level->width = width;
    level->ratio_x = 1 / ((double)width / picture->width);
    level->ratio_y = 1 / ((double)height / picture->height);
    level->scale = scale;
    return 1;
}

static int next_level(const Cascade *cascade, const Pyramid *pyramid, Walk *walk, int number, Level *level) {
    const Picture *picture = &pyramid->octaves[0][0];
    Level plain = {(int)(cascade - MODEL.cascades), number, 0, 0, 0, 0, 0, cascade->width, cascade->height,
                   1, 1, 1, VJ_MAX(MODEL.step, 1), 1};
    double scale = walk->scale;
    walk->scale *= MODEL.scale_factor;
    *level = plain;
    if (MODEL.plan == OPENCV_PLAN) return opencv_level(cascade, picture, walk, scale, level);
    if (MODEL.plan == SCALED_PLAN) return scaled_level(picture, walk, scale, level);
    return pyramid_level(pyramid, walk, scale, level);
}

/* Lists the levels of all cascades, unless `levels` is null, and returns how many there are. */
static int list_levels(const Pyramid *pyramid, Level *levels) {
    int count = 0;
    for (const Cascade *cascade = MODEL.cascades; cascade < MODEL.cascades + MODEL.cascade_count; cascade++) {
        Walk walk = start_walk(cascade, &pyramid->octaves[0][0]);
        Level level;
        for (int number = 0; next_level(cascade, pyramid, &walk, number, &level); number++) {
            if (level.rows && levels) levels[count] = level;
            count += level.rows > 0;
        }
    }
    return count;
}
