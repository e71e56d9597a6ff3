/* Interleaves planes, or takes them apart again, which is what a channels-first model needs at its edges.

   In place and by slots, each plane is cut into runs, and the scratch adds one spare slot for each plane. A tile's
   slots are first cleared, by moving their runs to slots that are free. The tile is then interleaved from its own runs,
   wherever those are by now, which frees as many slots again. For the planes R, G and B, of three runs each:

       R0 R1 R2   G0 G1 G2   B0 B1 B2     .  .  .
       .  .  .    G0 G1 G2   B0 B1 B2     R0 R1 R2     cleared
       [tile 0]   .  G1 G2   .  B1 B2     .  R1 R2     interleaved
       [tile 0]   .  .  .    G1 B1 B2     G2 R1 R2     cleared, and so on

   The host has worked out the moves. Taking planes apart undoes the same steps, from the last to the first.

   Where there are many planes, the runs would be short. Following the cycles of the permutation is quicker there. */
#include "../../kernel.h"
#include "params.h"

enum { OUTPUT, INPUT };
enum { AT_ONCE = 8 }; /* pixels, in one turn of the loop for colours */

typedef struct __attribute__((may_alias)) {
    uint16_t cleared_to; /* where the run in this slot goes */
    uint16_t source;     /* the slot that holds the tile's run of this plane */
} slot_moves;

typedef struct __attribute__((may_alias)) {
    uint16_t start, others;
} cycle;

/* Where the runs lie. Straight from the input to the output, each plane counts as a slot. */
typedef struct {
    uint8_t *start, *spare;
    uint32_t count, pitch; /* of the slots from `start` on, in bytes */
    uint32_t planes, run, element_bytes;
} slots;

MPK_SMALL bool mpk_check_transpose(const mpk_step *step) {
    if (!mpk_has_counts(step, 1, 1, MPK_PARAM_COUNT(transpose))) return false;
    const mpk_transpose_params *params = MPK_PARAMS(step, transpose);
    const mpk_operand *output = step->operands + OUTPUT;
    const mpk_operand *input = step->operands + INPUT;
    uint32_t element_bytes = mpk_type_bytes(output->type);
    uint32_t tile_elements = mpk_product(params->planes, params->run);
    uint32_t elements = mpk_product(params->tiles, tile_elements);
    if (input->type != output->type || input->constant || element_bytes > 4) return false;
    if (elements != mpk_stored(input)) return false;
    if (params->method == MPK_TRANSPOSE_METHOD_DIRECT && !params->to_planes)
        return params->tiles == output->height && tile_elements == output->width * output->channels;
    if (elements != mpk_stored(output)) return false;
    if (params->method == MPK_TRANSPOSE_METHOD_DIRECT) return params->tiles == 1;
    if (params->method == MPK_TRANSPOSE_METHOD_BY_CYCLES) return tile_elements > 1 && step->layer->block_count == 1;
    return params->method == MPK_TRANSPOSE_METHOD_BY_SLOTS &&
           tile_elements * element_bytes <= step->layer->scratch_bytes && step->layer->block_count == 1 &&
           params->tiles * params->planes <= step->layer->block_bytes / sizeof(slot_moves);
}

MPK_INLINE uint8_t *slot_at(const slots *all, uint32_t slot) {
    if (slot < all->count) return all->start + slot * all->pitch;
    return all->spare + mpk_min(slot - all->count, all->planes - 1) * all->pitch;
}

/* The run of one plane, for the tile that has these moves, or none. */
MPK_INLINE uint8_t *run_at(const slots *all, const slot_moves *moves, uint32_t plane) {
    return slot_at(all, moves ? moves[plane].source : plane);
}

MPK_INLINE void copy_strided(uint8_t *to, uint32_t to_stride, const uint8_t *from, uint32_t from_stride,
                             uint32_t count) {
    MPK_NO_UNROLL
    for (uint32_t turns = count / 4; turns; turns--, to += 4 * to_stride, from += 4 * from_stride)
        for (uint32_t index = 0; index < 4; index++) to[index * to_stride] = from[index * from_stride];
    MPK_NO_UNROLL
    for (uint32_t left = count % 4; left; left--, to += to_stride, from += from_stride) *to = *from;
}

static MPK_NOINLINE void interleave_bytes(const slots *all, const slot_moves *moves, uint8_t *tile) {
    slots held = *all; /* a copy, which the stores below cannot be suspected of changing */
    MPK_NO_UNROLL
    for (uint32_t plane = 0; plane < held.planes; plane++)
        copy_strided(tile + plane, held.planes, run_at(&held, moves, plane), 1, held.run);
}

static MPK_NOINLINE void separate_bytes(const slots *all, const slot_moves *moves, uint8_t *tile) {
    slots held = *all;
    MPK_NO_UNROLL
    for (uint32_t plane = 0; plane < held.planes; plane++)
        copy_strided(run_at(&held, moves, plane), 1, tile + plane, held.planes, held.run);
}

#ifdef MPK_ON_ARMV7EM
/* This core reads and writes words at any address. The twelve bytes are six halfwords, two in each of three words. */
MPK_INLINE void interleave_four(const uint8_t *red, const uint8_t *green, const uint8_t *blue, uint8_t *to) {
    const uint32_t even = 0x00FF00FFu;
    const uint32_t low = 0x0000FFFFu;
    uint32_t reds = mpk_load_loose(red);
    uint32_t greens = mpk_load_loose(green);
    uint32_t blues = mpk_load_loose(blue);
    uint32_t red_green = (reds & even) | (greens & even) << 8;     /* r0 g0, r2 g2 */
    uint32_t blue_red = (blues & even) | (reds & ~even);           /* b0 r1, b2 r3 */
    uint32_t green_blue = (greens & ~even) >> 8 | (blues & ~even); /* g1 b1, g3 b3 */
    __asm__("" : "+r"(red_green), "+r"(blue_red), "+r"(green_blue)); /* else compilers merge the masks, and lose */
    mpk_store_loose(to, (red_green & low) | blue_red << 16);
    mpk_store_loose(to + 4, (green_blue & low) | (red_green & ~low));
    mpk_store_loose(to + 8, blue_red >> 16 | (green_blue & ~low));
}
#endif

/* A colour picture, in a run that is a multiple of AT_ONCE. Here every offset is a constant. */
static MPK_NOINLINE void interleave_colours(const slots *all, const slot_moves *moves, uint8_t *tile) {
    const uint8_t *red = run_at(all, moves, 0);
    const uint8_t *green = run_at(all, moves, 1);
    const uint8_t *blue = run_at(all, moves, 2);
    const uint8_t *end = red + all->run;
    MPK_NO_UNROLL
    for (; red != end; red += AT_ONCE, green += AT_ONCE, blue += AT_ONCE, tile += 3 * AT_ONCE) {
#ifdef MPK_ON_ARMV7EM
        for (uint32_t index = 0; index < AT_ONCE; index += 4)
            interleave_four(red + index, green + index, blue + index, tile + 3 * index);
#else
        for (uint32_t index = 0; index < AT_ONCE; index++) {
            tile[3 * index] = red[index];
            tile[3 * index + 1] = green[index];
            tile[3 * index + 2] = blue[index];
        }
#endif
    }
}

/* Either way, for elements of 2 or 4 bytes. */
static MPK_NOINLINE void transpose_wide(const slots *all, const slot_moves *moves, uint8_t *tile, bool to_planes) {
    uint32_t size = all->element_bytes;
    uint32_t to_stride = to_planes ? 1 : all->planes;
    uint32_t from_stride = to_planes ? all->planes : 1;
    MPK_NO_UNROLL
    for (uint32_t plane = 0; plane < all->planes; plane++) {
        uint8_t *run = run_at(all, moves, plane);
        void *to = to_planes ? run : tile + plane * size;
        const void *from = to_planes ? tile + plane * size : run;
        MPK_NO_UNROLL
        for (uint32_t index = 0; index < all->run; index++) {
            if (size == 2)
                ((mpk_half *)to)[index * to_stride] = ((const mpk_half *)from)[index * from_stride];
            else
                ((mpk_word *)to)[index * to_stride] = ((const mpk_word *)from)[index * from_stride];
        }
    }
}

static void transpose_tile(const slots *all, const slot_moves *moves, uint8_t *tile, bool to_planes) {
    if (all->element_bytes > 1)
        transpose_wide(all, moves, tile, to_planes);
    else if (to_planes)
        separate_bytes(all, moves, tile);
    else if (all->planes == 3 && all->run % AT_ONCE == 0)
        interleave_colours(all, moves, tile);
    else
        interleave_bytes(all, moves, tile);
}

/* Upwards. Both are aligned if `bytes` is a multiple of 4. */
MPK_INLINE void copy_run(uint8_t *to, const uint8_t *from, uint32_t bytes) {
    const uint8_t *end = from + bytes;
    if (bytes % 16 == 0) {
        MPK_NO_UNROLL
        for (; from != end; to += 16, from += 16)
            for (uint32_t word = 0; word < 4; word++)
                ((mpk_word *)(void *)to)[word] = ((const mpk_word *)(const void *)from)[word];
    } else if (bytes % 4 == 0) {
        MPK_NO_UNROLL
        for (; from != end; to += 4, from += 4) *(mpk_word *)(void *)to = *(const mpk_word *)(const void *)from;
    } else {
        MPK_NO_UNROLL
        while (from != end) *to++ = *from++;
    }
}

/* Clears a tile's slots, or else fills them again. A run that would go to its own slot is not needed. */
static MPK_NOINLINE void move_runs(const slots *all, const slot_moves *moves, uint8_t *tile, bool comes_back) {
    slots held = *all;
    MPK_NO_UNROLL
    for (const slot_moves *end = moves + held.planes; moves != end; moves++, tile += held.pitch) {
        uint8_t *other = slot_at(&held, moves->cleared_to);
        if (other != tile) copy_run(comes_back ? tile : other, comes_back ? other : tile, held.pitch);
    }
}

static void run_by_slots(const mpk_step *step, slots *all) {
    const mpk_transpose_params *params = MPK_PARAMS(step, transpose);
    all->spare = mpk_scratch(step);
    all->count = params->tiles * params->planes;
    all->pitch = params->run * all->element_bytes;
    for (uint32_t turn = 0; turn < params->tiles; turn++) {
        uint32_t first_slot = (params->to_planes ? params->tiles - 1 - turn : turn) * params->planes;
        const slot_moves *moves = (const slot_moves *)(const void *)step->blocks + first_slot;
        uint8_t *tile = all->start + first_slot * all->pitch;
        if (!params->to_planes) move_runs(all, moves, tile, false);
        transpose_tile(all, moves, tile, params->to_planes);
        if (params->to_planes) move_runs(all, moves, tile, true);
    }
}

/* Moves into a place the byte that belongs there, and returns where that came from. The byte for place i lies at
   i * run modulo `last`, which is the last place, and stays as it is. */
MPK_INLINE uint32_t fetch_byte(uint8_t *bytes, uint32_t place, uint32_t run, uint32_t last) {
    uint32_t source = place * run % last;
    bytes[place] = bytes[source];
    return source;
}

static MPK_NOINLINE void run_by_cycles(const mpk_step *step, uint8_t *bytes) {
    uint32_t run = MPK_PARAMS(step, transpose)->run;
    uint32_t last = MPK_PARAMS(step, transpose)->planes * run - 1;
    const cycle *next = (const void *)step->blocks;
    for (const cycle *end = next + step->layer->block_bytes / sizeof(cycle); next != end; next++) {
        uint32_t place = mpk_min(next->start, last);
        uint8_t first_byte = bytes[place];
        MPK_NO_UNROLL
        for (uint32_t turns = next->others / 4; turns; turns--)
            for (uint32_t turn = 0; turn < 4; turn++) place = fetch_byte(bytes, place, run, last);
        MPK_NO_UNROLL
        for (uint32_t left = next->others % 4; left; left--) place = fetch_byte(bytes, place, run, last);
        bytes[place] = first_byte;
    }
}

void mpk_run_transpose(const mpk_step *step) {
    const mpk_transpose_params *params = MPK_PARAMS(step, transpose);
    slots all;
    all.planes = params->planes;
    all.run = params->run;
    all.element_bytes = mpk_type_bytes(step->operands[OUTPUT].type);
    uint32_t run_bytes = params->run * all.element_bytes;
    uint8_t *input = mpk_row(step, INPUT, 0);

    /* In place, on the output. Where the input lies elsewhere, it is copied there first. */
    if (params->method != MPK_TRANSPOSE_METHOD_DIRECT) {
        all.start = mpk_row(step, OUTPUT, 0);
        if (all.start != input) copy_run(all.start, input, params->tiles * params->planes * run_bytes);
        if (params->method == MPK_TRANSPOSE_METHOD_BY_SLOTS)
            run_by_slots(step, &all);
        else
            run_by_cycles(step, all.start);
        return;
    }

    /* Straight from the input to the output, with a tile for each row. */
    all.spare = NULL;
    all.count = params->planes;
    all.pitch = params->tiles * run_bytes;
    for (uint32_t y = step->first_row; y < mpk_min(step->end_row, params->tiles); y++) {
        uint8_t *output = mpk_row(step, OUTPUT, y);
        all.start = params->to_planes ? output : input + y * run_bytes;
        transpose_tile(&all, NULL, params->to_planes ? input : output, params->to_planes);
    }
}
