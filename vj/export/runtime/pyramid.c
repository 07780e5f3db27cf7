/* ---- The picture and its pyramid: vj/detection/pyramid.py ---- */

enum { MOST_OCTAVES = 18 };

typedef struct { const uint8_t *pixels; int width, height; size_t stride; int channels; } Picture;
typedef struct { Picture octaves[3][MOST_OCTAVES]; int count; } Pyramid; /* Grey, and Cr and Cb if needed. */

/* Small devices have small pictures, so these trade time for memory. */
static int is_small(const Picture *picture) { return (double)picture->width * picture->height <= 100000; }

/* Pixel x of a row as one word, with red in the lowest byte, then green and blue. The highest byte means nothing. */
static inline uint32_t colour_at(const uint8_t *row, int x, int channels) {
    const uint8_t *at = row + x * channels;
    if (channels == 4) return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
    if (channels == 3) return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16;
    if (channels == 1) return at[0] * 0x010101u;
    uint32_t red = at[0] >> 3, green = (at[0] & 7u) << 3 | at[1] >> 5, blue = at[1] & 31u;
    return (red << 3 | red >> 2) | (green << 2 | green >> 4) << 8 | (blue << 3 | blue >> 2) << 16;
}

/* Runs `statement` with `channels` as a constant, so that compilers make vector code for each layout. */
#define FOR_CHANNELS(count, statement) do { \
    if ((count) == 4) { const int channels = 4; statement; } \
    else if ((count) == 3) { const int channels = 3; statement; } \
    else if ((count) == 2) { const int channels = 2; statement; } \
    else { const int channels = 1; statement; } \
} while (0)

/* Grey, or with `cr` and `cb` YCrCb, in OpenCV's fixed point. */
static inline void split_row(const uint8_t *VJ_RESTRICT row, int width, int channels, uint8_t *VJ_RESTRICT grey,
                             uint8_t *VJ_RESTRICT cr, uint8_t *VJ_RESTRICT cb) {
    for (int x = 0; x < width; x++) {
        uint32_t colour = colour_at(row, x, channels);
        int red = colour & 255, green = colour >> 8 & 255, blue = colour >> 16 & 255;
        int luma = MODEL.needs_colour ? (red * 4899 + green * 9617 + blue * 1868 + 8192) >> 14
                                      : (red * 9798 + green * 19235 + blue * 3735 + 16384) >> 15;
        grey[x] = (uint8_t)luma;
        if (!cr) continue;
        cr[x] = (uint8_t)(VJ_CLAMP((red - luma) * 11682 + (257 << 13), 0, 255 << 14) >> 14);
        cb[x] = (uint8_t)(VJ_CLAMP((blue - luma) * 9241 + (257 << 13), 0, 255 << 14) >> 14);
    }
}

/* Makes one or three `planes`. */
static void split_planes(Arena *arena, const Picture *picture, int count, Picture planes[3]) {
    int width = picture->width;
    size_t area = (size_t)width * picture->height;
    uint8_t *pixels = VJ_TAKE(arena, uint8_t, (uint64_t)area * count);
    for (int y = 0; y < picture->height && pixels && !is_full(arena); y++) {
        const uint8_t *row = picture->pixels + y * picture->stride;
        uint8_t *grey = pixels + (size_t)y * width;
        if (count == 1) FOR_CHANNELS(picture->channels, split_row(row, width, channels, grey, NULL, NULL));
        else FOR_CHANNELS(picture->channels, split_row(row, width, channels, grey, grey + area, grey + 2 * area));
    }
    for (int number = 0; number < count; number++) {
        Picture plane = {pixels ? pixels + number * area : NULL, width, picture->height, (size_t)width, 1};
        planes[number] = plane;
    }
}

/* Rounded means of 2x2 pixels. */
static Picture halved_plane(Arena *arena, const Picture *source) {
    int width = source->width / 2, height = source->height / 2;
    uint8_t *pixels = VJ_TAKE(arena, uint8_t, (uint64_t)width * height);
    for (int y = 0; y < height && pixels; y++) {
        const uint8_t *upper = source->pixels + 2 * y * source->stride, *lower = upper + source->stride;
        uint8_t *VJ_RESTRICT out = pixels + (size_t)y * width;
        for (int x = 0; x < width; x++)
            out[x] = (uint8_t)((upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2);
    }
    Picture half = {pixels, width, height, (size_t)width, 1};
    return half;
}

static void build_pyramid(Arena *arena, const Picture *picture, Pyramid *pyramid) {
    Picture planes[3];
    int plane_count = 1;
    for (int number = 0; number < MODEL.cascade_count; number++)
        if (MODEL.cascades[number].planes & (1u << VJ_RED | 1u << VJ_BLUE)) plane_count = 3;
    split_planes(arena, picture, plane_count, planes);
    for (int plane = 0; plane < plane_count; plane++) {
        Picture *octave = pyramid->octaves[plane];
        *octave = planes[plane];
        for (; MODEL.plan == PYRAMID_PLAN && VJ_MIN(octave->width, octave->height) >= 2; octave++)
            octave[1] = halved_plane(arena, octave);
        pyramid->count = (int)(octave - pyramid->octaves[plane]) + 1;
    }
}
