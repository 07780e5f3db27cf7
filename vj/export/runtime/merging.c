/* ---- From verdicts to objects: vj/kernels/merging.py ---- */

/* Sort the boxes, and keep those that no better one overlaps by more than `same`. */
static void keep_local_maxima(Arena *arena, Boxes *boxes, double same) {
    sort_boxes(boxes->items, boxes->count, 1);
    suppress(arena, boxes->items, boxes->count, same, 0);
    boxes->count = keep_roots(boxes->items, boxes->count);
}

static void add_verdict(Boxes *boxes, const Verdict *verdict, double score, int64_t order) {
    Box box = {verdict->x, verdict->y, verdict->width, verdict->height, score, order, 0, 0};
    boxes->items[boxes->count++] = box;
}

/* Replace the boxes with the corrected ones that are worth another look. */
static void keep_promising(Arena *arena, const Verdicts *verdicts, Boxes *boxes) {
    boxes->count = 0;
    for (int i = 0; i < verdicts->count; i++) {
        double promise = verdicts->items[i].nearness * (1 + verdicts->items[i].fit) / 2;
        if (promise >= MODEL.verifier->least_promise) add_verdict(boxes, &verdicts->items[i], promise, i);
    }
    keep_local_maxima(arena, boxes, MODEL.verifier->merging.same_box);
}

/* The judge's boxes, best first, each with its look and its row as its `order`; then the screen's, which only vote.
 * Returns how many are the judge's. looks[0] is the screen's. */
static int line_up(Arena *arena, const Verdicts *looks, Boxes *boxes) {
    const Merging *merging = &MODEL.verifier->merging;
    int count = 0;
    for (int i = 0; i < looks[0].count; i++) count += looks[0].items[i].nearness >= merging->least_near;
    for (int number = 1; number <= MODEL.verifier->looks; number++) count += looks[number].count;
    boxes->items = VJ_TAKE(arena, Box, count);
    boxes->count = 0;
    if (is_full(arena)) return 0;
    for (int number = 1; number <= MODEL.verifier->looks; number++)
        for (int i = 0; i < looks[number].count; i++) {
            double fit = looks[number].items[i].nearness * looks[number].items[i].fit;
            if (fit >= merging->least_score) add_verdict(boxes, &looks[number].items[i], fit, (int64_t)number << 32 | i);
        }
    sort_boxes(boxes->items, boxes->count, 1);
    int members = boxes->count;
    for (const Verdict *voter = looks[0].items; voter < looks[0].items + looks[0].count; voter++)
        if (voter->nearness >= merging->least_near) add_verdict(boxes, voter, voter->nearness, 0);
    return members;
}

/* Each group has a box, and a row of `tallies`: its weight, its votes, its best fit in each look, and its classes. */
typedef struct { Box *boxes; double *tallies; int count, columns; } Groups;

static double *classes_of(const Groups *groups, int number) {
    return groups->tallies + (size_t)number * groups->columns + 2 + MODEL.verifier->looks;
}

static void finish_group(Groups *groups, int number) {
    const Merging *merging = &MODEL.verifier->merging;
    Box *box = &groups->boxes[number];
    double *tally = groups->tallies + (size_t)number * groups->columns, *classes = classes_of(groups, number);
    double fit = box->score / tally[0], worst = 1;
    divide_box(box, tally[0]);
    for (int k = 0; k < MODEL.verifier->looks; k++) worst = VJ_MIN(worst, tally[2 + k]);
    worst = VJ_MAX(worst, merging->least_agreement * fit);
    box->score = pow(fit * fit * worst * (tally[1] + merging->free_votes) / (tally[1] + 1), 1.0 / 3);
    for (int k = 0; k < MODEL.verifier->class_outputs; k++) {
        classes[k] /= tally[0];
        box->link = classes[k] > classes[box->link] ? k : box->link;
    }
}

/* Suppression with voting. A group's `link` is its likeliest class, and its `count` its neighbours. */
static Groups merge_verdicts(Arena *arena, const Verdicts *looks) {
    int class_outputs = MODEL.verifier->class_outputs, leaders = 0;
    Groups groups = {NULL, NULL, 0, 2 + MODEL.verifier->looks + class_outputs};
    Boxes boxes;
    int members = line_up(arena, looks, &boxes);
    suppress(arena, boxes.items, boxes.count, MODEL.verifier->merging.same_object, 0);
    for (int i = 0; i < members; i++)
        if (boxes.items[i].link == i) boxes.items[i].count = leaders++;
    groups.boxes = VJ_TAKE(arena, Box, leaders);
    groups.tallies = VJ_TAKE(arena, double, (uint64_t)leaders * groups.columns);
    if (is_full(arena)) return groups;
    memset(groups.boxes, 0, sizeof(Box) * leaders);
    memset(groups.tallies, 0, sizeof(double) * leaders * groups.columns);

    for (const Box *box = boxes.items; box < boxes.items + boxes.count; box++) {
        if (box->link >= members) continue;
        int number = boxes.items[box->link].count, look_number = (int)(box->order >> 32);
        double *tally = groups.tallies + (size_t)number * groups.columns;
        groups.boxes[number].count++;
        if (!look_number) {
            tally[1] += box->score;
            continue;
        }
        double weight = (box->score * box->score) * (box->score * box->score);
        const double *classes = looks[look_number].classes + (size_t)(box->order & INT32_MAX) * class_outputs;
        add_box(&groups.boxes[number], box, weight);
        groups.boxes[number].score += weight * box->score;
        for (int k = 0; k < class_outputs; k++) classes_of(&groups, number)[k] += weight * classes[k];
        tally[0] += weight;
        tally[1 + look_number] = VJ_MAX(tally[1 + look_number], box->score);
    }
    for (; groups.count < leaders; groups.count++) finish_group(&groups, groups.count);
    return groups;
}

/* For each group, the best score of a surer one of its class that lies inside or around it. */
static double *find_rivals(Arena *arena, const Groups *groups) {
    const Box *boxes = groups->boxes;
    double *rivals = VJ_TAKE(arena, double, groups->count);
    Grid grid = lay_grid(arena, boxes, groups->count);
    if (is_full(arena)) return NULL;
    for (int i = 0; i < groups->count; i++) rivals[i] = 0;
    for (int i = 0; i < groups->count; i++)
        FOR_EACH_NEIGHBOUR(other, &grid, &boxes[i], 0) {
            int weaker = boxes[i].score < boxes[other].score ? i : other, surer = i + other - weaker;
            int are_rivals = boxes[weaker].score < boxes[surer].score && boxes[i].link == boxes[other].link;
            if (are_rivals && overlap(&boxes[i], &boxes[other], 1) > MODEL.verifier->merging.nested)
                rivals[weaker] = VJ_MAX(rivals[weaker], boxes[surer].score);
        }
    return rivals;
}

/* An object for each class of each group that scores about `threshold` or more, with the class in `link`. */
static Boxes list_objects(Arena *arena, const Groups *groups, double threshold) {
    const Verifier *verifier = MODEL.verifier;
    const int32_t *last_pair = verifier->pairs + 2 * verifier->pair_count;
    const double *rivals = find_rivals(arena, groups);
    Boxes objects = {VJ_TAKE(arena, Box, 0), 0};
    uint64_t start = arena->used;
    for (int number = 0; number < groups->count && !is_full(arena); number++) {
        Box box = groups->boxes[number];
        double *classes = classes_of(groups, number);
        double certainty = box.score * (1 - verifier->merging.nested_doubt * rivals[number]);
        int likeliest = box.link;
        for (const int32_t *pair = verifier->pairs; pair < last_pair; pair += 2) classes[pair[1]] += classes[pair[0]];
        for (box.link = 0; box.link < MODEL.class_count; box.link++) {
            double score = certainty * classes[box.link], usual = verifier->thresholds[box.link];
            int is_first = box.link == likeliest;
            for (const int32_t *pair = verifier->pairs; pair < last_pair; pair += 2)
                is_first |= pair[0] == likeliest && pair[1] == box.link;
            box.score = score * (1 - usual) / (score * (1 - usual) + usual * (1 - score));
            box.score *= is_first ? 1 : verifier->merging.second_class;
            box.order = objects.count;
            if (score < verifier->merging.least_score || rounded_score(box.score) < threshold) continue;
            arena->used = start;
            VJ_TAKE(arena, Box, objects.count + 1);
            if (!is_full(arena)) objects.items[objects.count++] = box;
        }
    }
    return objects;
}
