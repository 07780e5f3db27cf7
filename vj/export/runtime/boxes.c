/* ---- Boxes, and non-maximum suppression: vj/kernels/grouping.py ---- */

/* A window, a group of windows or an object. `order` settles ties as vj does. */
typedef struct { double x, y, width, height, score; int64_t order; int32_t link, count; } Box;
typedef struct { Box *items; int count; } Boxes;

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
    double across = VJ_MIN(a->x + a->width, b->x + b->width) - VJ_MAX(a->x, b->x);
    double down = VJ_MIN(a->y + a->height, b->y + b->height) - VJ_MAX(a->y, b->y);
    if (across <= 0 || down <= 0) return 0;
    double shared = across * down, area_a = a->width * a->height, area_b = b->width * b->height;
    return shared / (of_smaller ? VJ_MIN(area_a, area_b) : area_a + area_b - shared);
}

/* About its centre. */
static void resize(Box *box, double across, double down) {
    double width = box->width * across, height = box->height * down;
    box->x += (box->width - width) / 2;
    box->y += (box->height - height) / 2;
    box->width = width;
    box->height = height;
}

/* Boxes sorted into square cells by their centres. Each cell's list runs through `next`, and ends with -1. */
typedef struct { int32_t *firsts, *next; int columns, rows; double side; } Grid;

static int cell_of(const Grid *grid, double place, int count) { return (int)VJ_CLAMP(place / grid->side, 0, count - 1); }

static Grid lay_grid(Arena *arena, const Box *boxes, int count) {
    double right = 1, bottom = 1;
    for (const Box *box = boxes; box < boxes + count; box++) {
        right = VJ_MAX(right, box->x + box->width / 2);
        bottom = VJ_MAX(bottom, box->y + box->height / 2);
    }
    double side = VJ_MAX(sqrt(right * bottom / (count + 1)), VJ_MAX(right, bottom) / (count + 1));
    Grid grid = {NULL, VJ_TAKE(arena, int32_t, count), (int)(right / side) + 1, (int)(bottom / side) + 1, side};
    grid.firsts = VJ_TAKE(arena, int32_t, grid.columns * grid.rows);
    if (is_full(arena)) return grid;
    for (int cell = 0; cell < grid.columns * grid.rows; cell++) grid.firsts[cell] = -1;
    for (int i = 0; i < count; i++) {
        int row = cell_of(&grid, boxes[i].y + boxes[i].height / 2, grid.rows);
        int32_t *first = &grid.firsts[row * grid.columns + cell_of(&grid, boxes[i].x + boxes[i].width / 2, grid.columns)];
        grid.next[i] = *first;
        *first = i;
    }
    return grid;
}

/* Loops with `other` over the boxes whose centres may lie in a box, or outside it by that share of its size. */
#define FOR_EACH_NEIGHBOUR(other, grid, box, margin) \
    for (int row = cell_of(grid, (box)->y - (margin) * (box)->height, (grid)->rows), \
             last_row = cell_of(grid, (box)->y + (1 + (margin)) * (box)->height, (grid)->rows), \
             first_column = cell_of(grid, (box)->x - (margin) * (box)->width, (grid)->columns), \
             last_column = cell_of(grid, (box)->x + (1 + (margin)) * (box)->width, (grid)->columns); \
         row <= last_row; row++) \
        for (int column = first_column; column <= last_column; column++) \
            for (int other = (grid)->firsts[row * (grid)->columns + column]; other >= 0; other = (grid)->next[other])

/* For boxes sorted best first, link each to a better one that overlaps it by more than `least`, or else to itself.
 * Only local maxima suppress. With `nested`, overlap is over the smaller box, and any better box suppresses. */
static void suppress(Arena *arena, Box *boxes, int count, double least, int nested) {
    uint64_t used = arena->used;
    Grid grid = lay_grid(arena, boxes, count);
    double margin = VJ_MAX(0.5 / least - 1, 0);
    for (int i = 0; i < count; i++) boxes[i].link = i;
    for (int i = 0; i < count && !is_full(arena); i++) {
        if (boxes[i].link != i && !nested) continue;
        FOR_EACH_NEIGHBOUR(other, &grid, &boxes[i], margin) {
            int better = VJ_MIN(i, other), worse = VJ_MAX(i, other);
            int is_open = boxes[worse].link == worse && (nested || other > i);
            if (is_open && overlap(&boxes[i], &boxes[other], nested) > least) boxes[worse].link = better;
        }
    }
    arena->used = used;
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

/* As it is reported. */
static double rounded_score(double score) { return rint(score * 1e4) / 1e4; }
