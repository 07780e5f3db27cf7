/* ---- The workspace, which is handed out like a stack ---- */

enum { VJ_ALIGNMENT = 32 };

/* Without memory, it only counts. */
typedef struct { uint8_t *memory; uint64_t size, used, most; } Arena;

/* Once it is full, what it hands out must not be touched. */
static int is_full(const Arena *arena) { return arena->most > arena->size; }

static void *take_bytes(Arena *arena, uint64_t size) {
    void *start = arena->memory && !is_full(arena) ? arena->memory + (size_t)arena->used : NULL;
    arena->used += (size + VJ_ALIGNMENT - 1) / VJ_ALIGNMENT * VJ_ALIGNMENT;
    arena->most = VJ_MAX(arena->most, arena->used);
    return start;
}
#define VJ_TAKE(arena, type, count) ((type *)take_bytes(arena, (uint64_t)(count) * sizeof(type)))
