/* ---- Suppression: vj/detection/suppression.py ---- */

/* A group's box is its windows' mean by score, and its score the sum of the best few. Then nested ones go. */
static int group_by_score(Arena *arena, Box *boxes, int count) {
    sort_boxes(boxes, count, 1);
    suppress(arena, boxes, count, VJ_SAME_OBJECT, 0);
    uint64_t used = arena->used;
    double *weights = VJ_TAKE(arena, double, count);
    if (is_full(arena)) return 0;
    for (int i = 0; i < count; i++) {
        Box box = boxes[i], empty = {0, 0, 0, 0, 0, 0, i, 0}, *sum = &boxes[box.link];
        if (box.link == i) *sum = empty, weights[i] = 0;
        add_box(sum, &box, box.score + VJ_LEAST_WEIGHT);
        weights[box.link] += box.score + VJ_LEAST_WEIGHT;
        if (sum->count++ < VJ_VOTES) sum->score += box.score;
    }
    for (int i = 0; i < count; i++)
        if (boxes[i].link == i) divide_box(&boxes[i], weights[i]);
    arena->used = used;
    count = keep_roots(boxes, count);
    sort_boxes(boxes, count, 1);
    suppress(arena, boxes, count, VJ_NESTED, 1);
    return keep_roots(boxes, count);
}

static int are_connected(const Box *a, const Box *b) {
    if (MODEL.plan == SCALED_PLAN) return overlap(a, b, 0) > MODEL.merge_overlap;
    double delta = VJ_OPENCV_EPS * (VJ_MIN(a->width, b->width) + VJ_MIN(a->height, b->height)) * 0.5, left = a->x - b->x, top = a->y - b->y;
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
            boxes[VJ_MAX(first, second)].link = VJ_MIN(first, second);
        }
    }
    for (int i = 0; i < count; i++) {
        Box *root = &boxes[root_of(boxes, i)];
        if (root == &boxes[i]) continue;
        add_box(root, &boxes[i], 1);
        root->score = VJ_MAX(root->score, boxes[i].score);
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
            double across = rint(outer->width * VJ_OPENCV_EPS), down = rint(outer->height * VJ_OPENCV_EPS);
            int is_inside = inner->x >= outer->x - across && inner->x + inner->width <= outer->x + outer->width + across
                         && inner->y >= outer->y - down && inner->y + inner->height <= outer->y + outer->height + down;
            if (outer != inner && is_inside && (outer->count > VJ_MAX(3, inner->count) || inner->count < 3)) inner->link = -1;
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
static int group(Arena *arena, Box *boxes, int count) {
    if (MODEL.plan != PYRAMID_PLAN) sort_boxes(boxes, count, 0);
    if (MODEL.plan == PYRAMID_PLAN) count = group_by_score(arena, boxes, count);
    else if (MODEL.plan == SCALED_PLAN) count = group_by_overlap(boxes, count);
    else if (MODEL.min_neighbors != 0) count = group_like_opencv(boxes, count);
    for (Box *box = boxes; box < boxes + count; box++) {
        if (MODEL.plan == OPENCV_PLAN) box->score = box->count + 0.99 * box->score / (1 + box->score);
        resize(box, MODEL.box_width, MODEL.box_height);
        box->link = 0;
    }
    return count;
}
