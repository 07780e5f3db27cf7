/* A detector on a bare Cortex-M4, as QEMU's mps2-an386 board has it. docs/exporting.md gives the commands.
 * A file of raw RGB565 pixels stands in for the camera, and the debugger's console for a display. */
#include <stdio.h>

#define VJ_HEADER_ONLY
#include "model.c"

enum { WIDTH = 160, HEIGHT = 120, CAPACITY = 32 };

static uint8_t frame[WIDTH * HEIGHT * 2];
static uint8_t workspace[200 * 1000];
static vj_detection found[CAPACITY];

int main(void) {
    size_t needed = model_workspace(WIDTH, HEIGHT);
    FILE *camera = fopen("frame.raw", "rb");
    printf("workspace %lu\n", (unsigned long)needed);
    if (needed > sizeof workspace || !camera || fread(frame, sizeof frame, 1, camera) != 1) return 1;

    int count = model_detect_above(model_threshold(), frame, WIDTH, HEIGHT, 2 * WIDTH, VJ_RGB565,
                                   workspace, sizeof workspace, found, CAPACITY);
    if (count == VJ_WORKSPACE_FULL) puts("The frame holds too much for the workspace.");
    for (int i = 0; i < count; i++) printf("%d,%d,%d,%d\n", found[i].x, found[i].y, found[i].width, found[i].height);
    return count < 0;
}

/* The processor starts with the stack and at the address that the first two words of its memory give. */
void _start(void);

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* Turns the floating-point unit on. */
    _start();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset};
