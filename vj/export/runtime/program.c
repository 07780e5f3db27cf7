/* ---- A program for PGM and PPM files ---- */

#ifdef VJ_MAIN
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

/* The next number and the one byte after it, or -1. Comments are passed over. */
static long read_number(FILE *file) {
    int letter = getc(file);
    for (; letter == '#' || isspace(letter); letter = getc(file))
        if (letter == '#') while ((letter = getc(file)) != '\n' && letter != '\r' && letter != EOF) {}
    long number = isdigit(letter) ? 0 : -1;
    for (; isdigit(letter) && number < 1000000; letter = getc(file)) number = 10 * number + letter - '0';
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
    for (size_t item = 0; item < count && white < 255; item++) pixels[item] = (uint8_t)rint(VJ_MIN(pixels[item], white) * 255.0 / (double)white);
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

/* Prints a picture's rows. A crowd that does not fit is tried again with more room. Returns 0 if memory runs out. */
static int print_objects(const char *path, const Picture *picture, double threshold) {
    size_t bytes = PREFIX_workspace(picture->width, picture->height);
    for (int capacity = 1024; bytes < SIZE_MAX / 2 && capacity < INT32_MAX / 16;) {
        void *workspace = malloc(bytes);
        vj_detection *found = (vj_detection *)malloc((size_t)capacity * sizeof *found);
        int count = PREFIX_detect_above(threshold, picture->pixels, picture->width, picture->height,
                                        picture->width * picture->channels, picture->channels,
                                        workspace, bytes, found, capacity);
        for (int k = 0; k < count && count < capacity; k++) print_row(path, &found[k]);
        free(workspace);
        free(found);
        if (count == VJ_WORKSPACE_FULL) bytes *= 2;
        else if (count == capacity) capacity *= 16;
        else return count >= 0;
    }
    return 0;
}

int main(int count, char **words) {
    int status = 0, first = 1;
    double threshold = PREFIX_threshold();
    char *rest = NULL;
    if (count > 2 && !strcmp(words[1], "--threshold")) threshold = strtod(words[2], &rest), first = 3;
    if (count <= first || (rest && (rest == words[2] || *rest)))
        return fputs("Give [--threshold NUMBER] and PGM or PPM files of 8 bits.\n", stderr), 2;
    puts(MODEL.has_labels ? "image,x,y,width,height,score,label" : "image,x,y,width,height,score");
    for (int number = first; number < count; number++) {
        Picture picture = {NULL, 0, 0, 0, 0};
        FILE *file = fopen(words[number], "rb");
        uint8_t *pixels = file ? read_picture(file, &picture) : NULL;
        const char *problem = !file ? "cannot be opened" : !pixels ? "not a whole PGM or PPM file of 8 bits" : NULL;
        picture.pixels = pixels;
        if (pixels && !print_objects(words[number], &picture, threshold)) problem = "out of memory";
        if (problem) status = 1, fprintf(stderr, "Error: %s: %s\n", words[number], problem);
        if (file) fclose(file);
        free(pixels);
    }
    return status;
}
#endif /* VJ_MAIN */
