/* ---- The calls: vj/detection/pipelines.py, detector.py ---- */

/* The workspace has room for a share of the windows to pass. A plain cascade lets few through. */
static uint64_t room_for_hits(const Picture *picture, double windows) {
    double room = is_small(picture) ? 1350 + windows / 16 : 4096 + windows / (MODEL.verifier ? 4 : 16);
    return (uint64_t)VJ_MIN(VJ_MIN(room, 3 * windows + 64), VJ_MOST_HITS);
}

size_t PREFIX_workspace(int width, int height) {
    if (width < 1 || height < 1 || VJ_MAX(width, height) > VJ_LONGEST_SIDE || (double)width * height > VJ_MOST_PIXELS) return 0;
    Picture picture = {NULL, width, height, 0, 3};
    Needs needs = needs_of_scan(&picture);
    uint64_t hits = room_for_hits(&picture, needs.windows);
    uint64_t bytes = VJ_MAX(needs.bytes + hits * sizeof(Hit), hits * (sizeof(Box) + 4 * sizeof(int32_t)));
    if (MODEL.verifier) { /* Few windows are the best in their place, and fewer of those reach the judge. */
        uint64_t for_each = is_small(&picture) ? sizeof(Box) : 4 * sizeof(Box);
        uint64_t for_all = hits * (for_each + (uint64_t)MODEL.verifier->class_outputs);
        for_all = VJ_MAX(for_all, VJ_MIN(2 * for_all, 145000)); /* Twice the room, while that is little. */
        bytes = VJ_MAX(bytes, needs_of_verifier(&picture) + for_all);
    }
    bytes += needs.level_count * sizeof(Level) + 32 * VJ_ALIGNMENT;
    return bytes > SIZE_MAX / 2 ? 0 : (size_t)bytes;
}

double PREFIX_threshold(void) { return MODEL.threshold; }

/* Writes the objects that are wanted, in whole pixels, and returns how many. */
static int report(Boxes objects, const Picture *picture, double threshold, vj_detection *found, int capacity) {
    for (int i = 0; i < objects.count; i++) objects.items[i].score = rounded_score(objects.items[i].score);
    sort_boxes(objects.items, objects.count, 1);
    int count = 0;
    for (const Box *box = objects.items; box < objects.items + objects.count && count < capacity; box++) {
        int x = (int)VJ_MAX(rint(box->x), 0), right = (int)VJ_MIN(rint(box->x) + rint(box->width), picture->width);
        int y = (int)VJ_MAX(rint(box->y), 0), bottom = (int)VJ_MIN(rint(box->y) + rint(box->height), picture->height);
        int is_wanted_size = right - x >= MODEL.min_size && (MODEL.max_size <= 0 || right - x <= MODEL.max_size);
        if (right <= x || bottom <= y || (MODEL.verifier && !is_wanted_size)) continue;
        if (box->score < threshold || box->count <= MODEL.min_neighbors) continue;
        if (threshold == MODEL.threshold && box->score < LEAST_SCORES[box->link]) continue;
        vj_detection detection = {x, y, right - x, bottom - y, box->score, MODEL.labels[box->link], box->link};
        found[count++] = detection;
    }
    return count;
}

int PREFIX_detect_above(double threshold, const uint8_t *pixels, int width, int height, int stride, int channels,
                        void *workspace, size_t workspace_bytes, vj_detection *found, int capacity) {
    size_t needed = PREFIX_workspace(width, height);
    if (!pixels || !workspace || !needed || workspace_bytes < needed || threshold != threshold) return VJ_WRONG_CALL;
    if (channels < 1 || channels > 4 || stride < width * channels) return VJ_WRONG_CALL;
    if (capacity < 0 || (capacity && !found)) return VJ_WRONG_CALL;
    size_t skipped = (VJ_ALIGNMENT - (uintptr_t)workspace % VJ_ALIGNMENT) % VJ_ALIGNMENT;
    Arena arena = {(uint8_t *)workspace + skipped, workspace_bytes - VJ_ALIGNMENT, 0, 0};
    Picture picture = {pixels, width, height, (size_t)stride, channels};

    Boxes objects = scan(&arena, &picture);
    if (!MODEL.verifier) objects.count = group(&arena, objects.items, objects.count);
    else if (objects.count) objects = verify(&arena, &picture, objects, threshold);
    return is_full(&arena) ? VJ_WORKSPACE_FULL : report(objects, &picture, threshold, found, capacity);
}

int PREFIX_detect(const uint8_t *pixels, int width, int height, int stride, int channels,
                  void *workspace, vj_detection *found, int capacity) {
    return PREFIX_detect_above(MODEL.threshold, pixels, width, height, stride, channels,
                               workspace, PREFIX_workspace(width, height), found, capacity);
}
