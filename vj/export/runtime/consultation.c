/* ---- The expert's look at the judge's doubtful objects: vj/detection/consultation.py ---- */

static int is_doubtful(const Groups *groups, int number) {
    const Consulting *rules = &MODEL.verifier->consulting;
    const Box *box = &groups->boxes[number];
    return box->score >= rules->least_score && box->score * classes_of(groups, number)[box->link] < rules->sure;
}

/* Give the expert its say in one group, from its first and its last verdict on it. */
static void join(Groups *groups, int number, const Verdicts *first, int row, const Verdicts *last, int last_row) {
    int count = MODEL.verifier->class_outputs;
    double say = MODEL.verifier->consulting.say, total = 0, *classes = classes_of(groups, number);
    const Verdict *verdict = &last->items[last_row];
    Box *box = &groups->boxes[number];
    box->x = (1 - say) * box->x + say * verdict->x;
    box->y = (1 - say) * box->y + say * verdict->y;
    box->width = (1 - say) * box->width + say * verdict->width;
    box->height = (1 - say) * box->height + say * verdict->height;
    box->score = pow(box->score, 1 - say) * pow(first->items[row].nearness * verdict->nearness * verdict->fit, say / 2);
    for (int k = 0; k < count; k++) {
        double mean = (first->classes[(size_t)row * count + k] + last->classes[(size_t)last_row * count + k]) / 2;
        total += classes[k] = pow(classes[k], 1 - say) * pow(mean, say);
    }
    box->link = 0;
    for (int k = 0; k < count; k++) {
        classes[k] /= VJ_MAX(total, DBL_MIN);
        box->link = classes[k] > classes[box->link] ? k : box->link;
    }
}

/* A group that lies on a better one scores 0. `boxes` is room for a copy of them all. */
static void drop_doubles(Arena *arena, Groups *groups, Box *boxes) {
    for (int i = 0; i < groups->count; i++) {
        boxes[i] = groups->boxes[i];
        boxes[i].order = i;
    }
    sort_boxes(boxes, groups->count, 1);
    suppress(arena, boxes, groups->count, MODEL.verifier->merging.same_object, 0);
    for (int i = 0; i < groups->count; i++)
        if (boxes[i].link != i) groups->boxes[boxes[i].order].score = 0;
}

static void consult(Arena *arena, const Picture *octaves, Groups *groups) {
    const Verifier *verifier = MODEL.verifier;
    Boxes boxes = {VJ_TAKE(arena, Box, groups->count), 0};
    if (is_full(arena)) return;
    for (int i = 0; i < groups->count; i++)
        if (is_doubtful(groups, i)) boxes.items[boxes.count++] = groups->boxes[i];
    Verdicts first = look(arena, verifier->expert, octaves, boxes, 1, verifier->class_outputs);
    boxes.count = 0;
    for (int row = 0; row < first.count; row++)
        if (first.items[row].nearness >= verifier->consulting.least_near) add_verdict(&boxes, &first.items[row], 0, 0);
    Verdicts second = look(arena, verifier->expert, octaves, boxes, verifier->mirrors ? -1 : 1, verifier->class_outputs);
    if (is_full(arena)) return;

    for (int i = 0, row = 0, second_row = 0; i < groups->count; i++) {
        if (!is_doubtful(groups, i)) continue;
        if (first.items[row].nearness < verifier->consulting.least_near) join(groups, i, &first, row, &first, row);
        else join(groups, i, &first, row, &second, second_row++);
        row++;
    }
    drop_doubles(arena, groups, boxes.items);
}
