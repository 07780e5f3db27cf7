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

#define VJ_WRONG_CALL (-1)
#define VJ_WORKSPACE_FULL (-2) /* The picture holds too much. PREFIX_detect_above takes a larger workspace. */
#define VJ_RGB565 2            /* For `channels`: two bytes a pixel, the one with red first, as ESP32 cameras give. */

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of workspace for a picture of that size, with any alignment; 0 if the size is wrong or too large. */
size_t PREFIX_workspace(int width, int height);

/* Writes up to `capacity` objects, best first, and returns how many; or one of the two errors above.
 * `stride` is in bytes. `channels` is 1 for grey, VJ_RGB565, 3 for RGB, or 4 for RGBA, whose alpha is not read. */
int PREFIX_detect(const uint8_t *pixels, int width, int height, int stride, int channels,
                  void *workspace, vj_detection *found, int capacity);

/* The same with your own least score, and with a workspace of `workspace_bytes`, which may be more than is needed. */
int PREFIX_detect_above(double threshold, const uint8_t *pixels, int width, int height, int stride, int channels,
                        void *workspace, size_t workspace_bytes, vj_detection *found, int capacity);

/* The least score that PREFIX_detect reports. */
double PREFIX_threshold(void);

#ifdef __cplusplus
}
#endif
