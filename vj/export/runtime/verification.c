/* ---- The verifier: vj/detection/verification.py ---- */

/* From the windows that passed, which are all that the arena holds, to the objects. */
static Boxes verify(Arena *arena, const Picture *picture, Boxes boxes, double threshold) {
    const Verifier *verifier = MODEL.verifier;
    keep_local_maxima(arena, &boxes, verifier->merging.same_proposal);
    for (int i = 0; i < boxes.count; i++) resize(&boxes.items[i], MODEL.box_width, MODEL.box_height);
    arena->used = 0;
    VJ_TAKE(arena, Box, boxes.count);

    Picture octaves[VJ_CROP_OCTAVES];
    Verdicts looks[1 + VJ_MOST_LOOKS];
    build_octaves(arena, picture, octaves);
    looks[0] = look(arena, verifier->screen, octaves, boxes, 1, 0);
    for (int number = 1; number <= verifier->looks; number++) {
        int direction = verifier->mirrors && number % 2 ? -1 : 1;
        keep_promising(arena, &looks[number - 1], &boxes);
        looks[number] = look(arena, verifier->judge, octaves, boxes, direction, verifier->class_outputs);
    }
    Groups groups = merge_verdicts(arena, looks);
    if (verifier->expert && groups.count) consult(arena, octaves, &groups);
    Boxes objects = list_objects(arena, &groups, threshold);
    for (int i = 0; i < objects.count; i++) resize(&objects.items[i], verifier->growth, verifier->growth);
    return objects;
}

/* The bytes that verifying takes, whatever it finds. */
static uint64_t needs_of_verifier(const Picture *picture) {
    Arena counting = {NULL, UINT64_MAX, 0, 0};
    Picture octaves[VJ_CROP_OCTAVES];
    Boxes none = {NULL, 0};
    build_octaves(&counting, picture, octaves);
    look(&counting, MODEL.verifier->screen, octaves, none, 1, 0);
    look(&counting, MODEL.verifier->judge, octaves, none, 1, 0);
    if (MODEL.verifier->expert) look(&counting, MODEL.verifier->expert, octaves, none, 1, 0);
    return counting.most;
}
