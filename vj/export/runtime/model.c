/* ---- The model: vj/model ---- */

enum { VJ_GREY, VJ_EDGES, VJ_ACROSS, VJ_DOWN, VJ_FALLING, VJ_RISING, VJ_RED, VJ_BLUE, VJ_TILTED, VJ_SQUARES, VJ_HIGH_SQUARES, VJ_PLANES };
enum { VJ_TABLE, HAAR_NODE, LBP_NODE };
enum { PYRAMID_PLAN, OPENCV_PLAN, SCALED_PLAN };

typedef struct { int16_t x, y, width, height; float weight; } WeightedRectangle;

/* A table, or one node of a tree. A child of -1 is a leaf, with a value. */
typedef struct {
    WeightedRectangle rectangles[3];
    float threshold, scale, last_bin;
    int32_t entries, number, left, right;
    float left_value, right_value;
    uint8_t kind, plane;
} Node;

typedef struct { int32_t end, carries; double threshold; } Stage;

typedef struct {
    int width, height;
    double flat_limit; /* Windows are kept whose 1 / deviation is below this; 0 turns normalisation off. */
    unsigned planes;   /* A bit for each that a feature reads. */
    int stage_count;
    const Stage *stages;
    const Node *nodes;
    const float *tables;
    const uint32_t *subsets;
} Cascade;

/* These three are described in vj/kernels/steps.py. */
typedef struct {
    int32_t mixes_channels, is_wide, height, width, channels;
    int32_t first_patch, patch_down, patch_across, patch_rows, patch_pitch, row_length;
    int32_t target, target_pitch, border_start, border_size, zero, weights, constants;
} Step;

typedef struct {
    int width, height;
    double context, steps, deviation_floor, mean_unit;
    int corner, pitch, border_start, border_size;
} Intake;

typedef struct {
    int sums, multipliers, near_logit, fit_logit, offsets, classes;
    double offset_unit, most_offset;
} Readout;

typedef struct {
    int step_count, slab;
    const Step *steps;
    const int8_t *weights;
    const int32_t *constants;
    Intake intake;
    Readout readout;
} Network;

typedef struct {
    double same_proposal, same_box, same_object, least_near, least_score;
    double least_agreement, free_votes, nested, nested_doubt, second_class;
} Merging;

typedef struct { double say, least_score, sure, least_near; } Consulting;

typedef struct {
    const Network *screen, *judge, *expert; /* The expert may be null. */
    Merging merging;
    Consulting consulting;
    const double *thresholds;
    const int32_t *pairs; /* For each class in each combination: the combination's output, and the class. */
    int pair_count, class_outputs, mirrors, in_colour, looks;
    double least_margin, least_promise, growth;
} Verifier;

typedef struct {
    int cascade_count, class_count, has_labels, needs_colour;
    const Cascade *cascades;
    const char *const *labels, *const *csv_labels;
    double box_width, box_height;
    /* The preset. A size of 0 is not set, and min_neighbors is then -1. */
    int plan, min_neighbors, drop_stages, late_stages;
    double scale_factor, step, min_size, max_size, smallest_pixels, smallest_share, threshold;
    double merge_overlap, shadow_overlap;
    const Verifier *verifier; /* Null for a plain cascade. */
} Model;

/* MODEL DATA */
