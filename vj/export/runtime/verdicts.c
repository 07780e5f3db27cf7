/* ---- A network's look at some boxes: vj/kernels/verdicts.py ---- */

typedef struct { double x, y, width, height, nearness, fit; } Verdict;

/* `classes` has a row of probabilities for each verdict, or is null. */
typedef struct { Verdict *items; double *classes; int count; } Verdicts;

typedef struct { uint32_t *slabs; Cutter cutter; int batch; } Viewer;

static Viewer lay_out_viewer(Arena *arena, const Network *network, const Picture *picture) {
    Viewer viewer;
    viewer.batch = is_small(picture) ? 1 : TILE_PIXELS;
    viewer.slabs = VJ_TAKE(arena, uint32_t, viewer.batch * network->slab / 4);
    viewer.cutter = lay_out_cutter(arena, &network->intake);
    return viewer;
}

static Box put_inside(double x, double y, double width, double height, const Picture *picture) {
    Box box = {VJ_CLAMP(x, 0, picture->width - 1), VJ_CLAMP(y, 0, picture->height - 1), 0, 0, 0, 0, 0, 0};
    box.width = VJ_CLAMP(x + width, box.x + 1, picture->width) - box.x;
    box.height = VJ_CLAMP(y + height, box.y + 1, picture->height) - box.y;
    return box;
}

static double output_of(const Network *network, const uint32_t *slab, int channel) {
    double sum = (int32_t)slab[network->readout.sums + channel];
    return sum * network->constants[network->readout.multipliers + channel] / (1 << VJ_MULTIPLIER_BITS);
}

/* The corrected box, and its chances. */
static Verdict verdict_on(const Box *box, const Network *network, const uint32_t *slab, int direction,
                          const Picture *picture) {
    const Readout *readout = &network->readout;
    double offsets[4];
    for (int k = 0; k < 4; k++) {
        double offset = readout->offset_unit * output_of(network, slab, readout->offsets + k);
        offsets[k] = VJ_CLAMP(offset, -readout->most_offset, readout->most_offset);
    }
    double x = box->x + box->width / 2 + direction * offsets[0] * box->width;
    double y = box->y + box->height / 2 + offsets[1] * box->height;
    double width = box->width * exp(offsets[2]), height = box->height * exp(offsets[3]);
    Box moved = put_inside(x - width / 2, y - height / 2, width, height, picture);
    Verdict verdict = {moved.x, moved.y, moved.width, moved.height,
                       1 / (1 + exp(-output_of(network, slab, readout->near_logit))),
                       1 / (1 + exp(-output_of(network, slab, readout->fit_logit)))};
    return verdict;
}

static void read_classes(const Network *network, const uint32_t *slab, double *classes) {
    int count = MODEL.verifier->class_outputs;
    double highest = -HUGE_VAL, total = 0;
    for (int k = 0; k < count; k++) {
        classes[k] = output_of(network, slab, network->readout.classes + k);
        highest = VJ_MAX(highest, classes[k]);
    }
    for (int k = 0; k < count; k++) total += classes[k] = exp(classes[k] - highest);
    for (int k = 0; k < count; k++) classes[k] /= total;
}

/* A verdict for each box, taken from the arena. A `direction` of -1 shows the network a mirror image. */
static Verdicts look(Arena *arena, const Network *network, const Picture *octaves, Boxes boxes, int direction,
                     int class_count) {
    Verdicts verdicts = {VJ_TAKE(arena, Verdict, boxes.count), NULL, 0};
    if (class_count) verdicts.classes = VJ_TAKE(arena, double, (uint64_t)boxes.count * class_count);
    uint64_t used = arena->used;
    Viewer viewer = lay_out_viewer(arena, network, octaves);
    arena->used = used;
    while (verdicts.count < boxes.count && !is_full(arena)) {
        int count = VJ_MIN(viewer.batch, boxes.count - verdicts.count);
        Box *first = boxes.items + verdicts.count;
        for (int k = 0; k < count; k++) {
            uint32_t *slab = viewer.slabs + k * network->slab / 4;
            first[k] = put_inside(first[k].x, first[k].y, first[k].width, first[k].height, octaves);
            cut_crop(&viewer.cutter, &network->intake, octaves, &first[k], direction, slab);
            take_in(&network->intake, slab);
        }
        run_network(network, (uint8_t *)viewer.slabs, count);
        for (int k = 0; k < count; k++, verdicts.count++) {
            const uint32_t *slab = viewer.slabs + k * network->slab / 4;
            verdicts.items[verdicts.count] = verdict_on(&first[k], network, slab, direction, octaves);
            if (class_count) read_classes(network, slab, verdicts.classes + (size_t)verdicts.count * class_count);
        }
    }
    return verdicts;
}
