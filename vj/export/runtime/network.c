/* ---- A network, as one loop over its table of steps: vj/kernels/network.py ---- */

static void run_tile(const Network *network, const Step *step, const Patches *patches, uint8_t *const *targets) {
    int terms = step->patch_rows * (step->mixes_channels ? step->row_length : step->row_length / step->channels);
    for (int channel = 0; channel < step->channels; channel += TILE_CHANNELS) {
        const int8_t *weights = network->weights + step->weights + channel * terms;
        const int32_t *biases = network->constants + step->constants + channel;
        const int32_t *multipliers = biases + step->channels, *limits = multipliers + step->channels;
        Tile tile;
        if (step->mixes_channels) sum_dots(step, patches, weights, biases, &tile);
        else sum_products(step, patches, channel, weights, biases, &tile);
        for (int pixel = 0; pixel < patches->count; pixel++) {
            if (step->is_wide) memcpy(targets[pixel] + 4 * channel, tile.sums[pixel], sizeof tile.sums[pixel]);
            else rescale(tile.sums[pixel], multipliers, limits, targets[pixel] + channel);
        }
    }
}

/* Take the crops in `count` slabs through all steps. */
static void run_network(const Network *network, uint8_t *slabs, int count) {
    for (const Step *step = network->steps; step < network->steps + network->step_count; step++) {
        Patches patches = {{NULL, NULL, NULL, NULL}, 0};
        uint8_t *targets[TILE_PIXELS];
        for (uint8_t *slab = slabs; slab < slabs + count * network->slab; slab += network->slab) {
            memset(slab + step->border_start, step->zero, (size_t)step->border_size);
            for (int y = 0; y < step->height; y++)
                for (int x = 0; x < step->width; x++) {
                    patches.starts[patches.count] = slab + step->first_patch + y * step->patch_down + x * step->patch_across;
                    targets[patches.count++] = slab + step->target + y * step->target_pitch + x * step->channels;
                    if (patches.count < TILE_PIXELS) continue;
                    run_tile(network, step, &patches, targets);
                    patches.count = 0;
                }
        }
        if (!patches.count) continue;
        for (int pixel = patches.count; pixel < TILE_PIXELS; pixel++) patches.starts[pixel] = patches.starts[pixel - 1];
        run_tile(network, step, &patches, targets);
    }
}
