/* The assembly routines in plain C, so that any core runs these layouts and the sanitizers see their drivers. */
#include "strands.h"
#include "widen.h"

#ifdef MPK_ON_ANY
static uint32_t rescale(uint32_t value, uint32_t multiplier, uint32_t shift) {
    /* Doubled and less 2^32, a multiplier of 2^31, which is 1, becomes 0. */
    int32_t product = multiplier ? mpk_rescale((int32_t)value, (int32_t)(multiplier >> 1), -(int8_t)shift)
                                 : mpk_shift_right((int32_t)value, shift & 0xFF);
    return (uint32_t)product;
}

static int8_t requantize(uint32_t sum, uint32_t multiplier, uint32_t shift, int32_t zero_point) {
    return (int8_t)mpk_clamp(mpk_add((int32_t)rescale(sum, multiplier, shift), zero_point), INT8_MIN, INT8_MAX);
}

/* Adds two inputs times a word of a pair's weights to the first channel's sum and the mixed one. */
static void multiply_pair(uint32_t sums[2], int32_t low, int32_t high, uint32_t weights) {
    sums[0] += (uint32_t)(low * (int8_t)weights + high * (int8_t)(weights >> 16));
    sums[1] += (uint32_t)(low * (int16_t)weights) + (uint32_t)(high * (int16_t)(weights >> 16));
}

/* A bias from its header, or a second sum from 256 times itself. */
MPK_INLINE uint32_t without_low_byte(uint32_t word) {
    return (uint32_t)((int32_t)word >> 8);
}

/* In words, a block is the first header, the weights, the second header and the two multipliers. */
static void run_tile(const mpk_tile_job *job, int8_t *output, uint32_t pixels) {
    MPK_ASSERT(job->channels > 0);
    const mpk_word *block = (const mpk_word *)(const void *)job->blocks;
    uint32_t words = 2 * job->later_groups + 2;
    for (uint32_t channel = 0; channel < job->channels; channel += 2, block += words + 4) {
        for (uint32_t pixel = 0; pixel < pixels; pixel++) {
            uint32_t sums[2] = {0, 0};
            for (uint32_t word = 0; word < words; word++) {
                uint32_t inputs = job->tile[word * pixels + pixel];
                multiply_pair(sums, (int16_t)inputs, (int16_t)(inputs >> 16), block[1 + word]);
            }
            sums[1] = without_low_byte(sums[1] - sums[0]);
            for (uint32_t lane = 0; lane < 2 && channel + lane < job->channels; lane++) {
                uint32_t header = block[lane * (words + 1)];
                uint32_t sum = sums[lane] + without_low_byte(header);
                output[pixel * job->pixel_bytes + channel + lane] =
                    requantize(sum, block[words + 2 + lane], header, job->zero_point);
            }
        }
    }
}

void mpk_armv7em_tile_of_1(const mpk_tile_job *job, int8_t *output) {
    run_tile(job, output, 1);
}

void mpk_armv7em_tile_of_2(const mpk_tile_job *job, int8_t *output) {
    run_tile(job, output, 2);
}

void mpk_armv7em_tile_of_3(const mpk_tile_job *job, int8_t *output) {
    run_tile(job, output, 3);
}

void mpk_armv7em_widen_neighbours(const mpk_windows *windows, const uint8_t *from, mpk_word *to) {
    MPK_ASSERT(windows->rows_inside > 0);
    int32_t place = (int32_t)(from - windows->ring_end);
    for (uint32_t row = 0; row < windows->rows_inside; row++, place = mpk_next_window_row(windows, place)) {
        from = windows->ring_end + place;
        if (row > 0) to += windows->other_runs_bytes / 4;
        for (uint32_t group = 0; group < windows->run_groups; group++, to += 6) {
            for (uint32_t pixel = 0; pixel < 3; pixel++) {
                uint32_t bytes = mpk_load_loose(from + pixel * windows->pixel_step + 4 * group);
                to[pixel] = mpk_even_bytes(bytes);
                to[3 + pixel] = mpk_odd_bytes(bytes);
            }
        }
    }
}

MPK_INLINE int8_t byte_of(uint32_t word, uint32_t index) {
    return (int8_t)(word >> (8 * index));
}

/* Returns the word after the block's weights. */
static const mpk_word *sum_dense(const mpk_dense_job *job, const mpk_word *weights, const int8_t *input, bool paired,
                                 uint32_t sums[4]) {
    for (uint32_t lane = 0; lane < 4; lane++) sums[lane] = lane % 2 ? job->odd_start : job->even_start;
    for (uint32_t group = 0; group <= job->later_groups; group++) {
        for (uint32_t word = 0; word < 4; word++, weights++) {
            if (paired) /* two words for each pair: for the even inputs, then for the odd */
                multiply_pair(sums + word / 2 * 2, input[word % 2], input[2 + word % 2], *weights);
            else /* a word for each channel */
                for (uint32_t at = 0; at < 4; at++) sums[word] += (uint32_t)(input[at] * byte_of(*weights, at));
        }
        input += group == 0 ? job->second_group : 4;
    }
    for (uint32_t lane = 1; paired && lane < 4; lane += 2) sums[lane] = without_low_byte(sums[lane] - sums[lane - 1]);
    return weights;
}

/* In words, the weights are followed by four biases and, unless the job has them, four multipliers and the shifts. */
static void run_dense(const mpk_dense_job *job, const int8_t *input, int8_t *output, bool paired) {
    MPK_ASSERT(job->channels > 0);
    const mpk_word *block = (const mpk_word *)(const void *)job->blocks;
    for (uint32_t channel = 0; channel < job->channels; channel += 4, block += job->shifts ? 4 : 9) {
        uint32_t sums[4];
        block = sum_dense(job, block, input, paired, sums);
        uint32_t shifts = job->shifts ? job->shifts : block[8];
        for (uint32_t lane = 0; lane < 4 && channel + lane < job->channels; lane++) {
            uint32_t multiplier = job->shifts ? (uint32_t)job->multiplier : block[4 + lane];
            *output++ = requantize(sums[lane] + block[lane], multiplier, shifts >> (8 * lane), job->zero_point);
        }
    }
}

void mpk_armv7em_dense_pairs(const mpk_dense_job *job, const int8_t *input, int8_t *output) {
    run_dense(job, input, output, true);
}

void mpk_armv7em_dense_bytes(const mpk_dense_job *job, const int8_t *input, int8_t *output) {
    run_dense(job, input, output, false);
}

/* In words, a block is four biases, one for each tap's weights, four multipliers and the shifts. */
static void run_depthwise_block(const mpk_depthwise_job *job, const mpk_word *block, const int8_t *origin,
                                int8_t *output) {
    const int8_t *weights = (const int8_t *)(block + 4);
    uint32_t count = job->tap_count;
    uint32_t single = count % 2;
    int32_t offset = job->any_shift ? (int16_t)job->weight_offsets : 0;
    for (uint32_t lane = 0; lane < 4; lane++) {
        uint32_t sum = block[lane];
        uint32_t place = lane + lane / 2 * 2; /* of its s in s0 s1 t0 t1 s2 s3 t2 t3 */
        if (single) sum += (uint32_t)(origin[job->taps[0] + lane] * (weights[lane] + offset));
        for (uint32_t tap = single; tap < count; tap += 2)
            sum += (uint32_t)(origin[job->taps[tap] + lane] * (weights[4 * tap + place] + offset) +
                              origin[job->taps[tap + 1] + lane] * (weights[4 * tap + place + 2] + offset));
        output[lane] = requantize(sum, block[4 + count + lane], block[8 + count] >> (8 * lane), job->zero_point);
    }
}

void mpk_armv7em_depthwise_pixels(const mpk_depthwise_job *job, const uint8_t *origin, int8_t *output,
                                  uint32_t pixels) {
    MPK_ASSERT(pixels > 0 && job->channels >= 4);
    for (uint32_t pixel = 0; pixel < pixels; pixel++) {
        const mpk_word *block = (const mpk_word *)(const void *)job->blocks;
        for (uint32_t channel = 0; channel < job->channels; channel += 4, block += 9 + job->tap_count) {
            uint32_t first = mpk_min(channel, job->channels - 4);
            run_depthwise_block(job, block, (const int8_t *)origin + pixel * job->input_step + first,
                                output + pixel * job->output_step + first);
        }
    }
}

/* The column of inputs at this offset, or else of padding, times one column of the block's weights. */
static uint32_t weigh_column(const mpk_sliding_job *job, const mpk_dsp_sliding_block *block, uint32_t side,
                             int32_t column, bool is_padding) {
    const bool padded_rows[3] = {job->upper_padded & 1, job->upper_padded >> 16 & 1, job->bottom_padded};
    const uint8_t places[8] = {0, 1, 4, 2, 3, 6, 5, 7}; /* of the taps among the weights */
    uint32_t sum = 0;
    for (uint32_t row = 0; row < 3; row++) {
        uint32_t tap = 3 * row + side;
        int32_t weight = tap < 8 ? block->weights[places[tap]] + (int16_t)job->weight_offsets : block->last_weight;
        /* Like the assembly, it reads the row that stands for a padded one. */
        int32_t input = is_padding ? 0 : job->rows[row][column];
        if (is_padding || padded_rows[row]) input = (int16_t)job->padding;
        sum += (uint32_t)input * (uint32_t)weight;
    }
    return sum;
}

static void slide(const mpk_sliding_job *job, int32_t column, int8_t *output, int32_t stride) {
    MPK_ASSERT(job->blocks < job->blocks_end);
    int32_t input_step = (int32_t)(job->steps >> 16);
    ptrdiff_t at = 0; /* in the output */
    for (const mpk_dsp_sliding_block *block = job->blocks; block != job->blocks_end; block++) {
        bool pads_left = job->edges & SLIDING_PADS_LEFT;
        int32_t left = pads_left ? column - input_step : column;
        MPK_ASSERT(left + 2 * input_step < 0); /* the loop runs at least once */
        for (;; left += stride * input_step, at += (uint16_t)job->steps, pads_left = false) {
            bool is_past_loop = left + 2 * input_step >= 0;
            if (is_past_loop && !job->pads_right) break;
            uint32_t sum = block->bias + weigh_column(job, block, 0, left, pads_left) +
                           weigh_column(job, block, 1, left + input_step, false) +
                           weigh_column(job, block, 2, left + 2 * input_step, is_past_loop);
            output[at] = requantize(sum, block->multiplier, (uint8_t)block->shift, job->zero_point);
            if (is_past_loop) break;
        }
        column = left + (3 - stride) * input_step + job->column_rewind;
        at += job->output_rewind;
    }
}

void mpk_armv7em_slide_by_1(const mpk_sliding_job *job, int32_t column, int8_t *output) {
    slide(job, column, output, 1);
}

void mpk_armv7em_slide_by_1_rectified(const mpk_sliding_job *job, int32_t column, int8_t *output) {
    slide(job, column, output, 1);
}

void mpk_armv7em_slide_by_2(const mpk_sliding_job *job, int32_t column, int8_t *output) {
    slide(job, column, output, 2);
}

void mpk_armv7em_spread_strands(const mpk_word *list, const uint8_t *origin, mpk_word *lines, uint32_t channel_bytes) {
    uint32_t entries = channel_bytes / 4;
    for (uint32_t entry = 0; entry < entries; entry++)
        for (uint32_t lane = 0; lane < 4; lane++)
            lines[lane * entries + entry] =
                mpk_even_bytes(origin[list[2 * entry] + lane] | (uint32_t)origin[list[2 * entry + 1] + lane] << 16);
}

/* One line's entries from a pixel's first on, times its weights. */
static uint32_t weigh_line(const mpk_word *entries, const mpk_word *weights, uint32_t taps) {
    uint32_t sum = 0;
    for (uint32_t tap = 0; tap < taps; tap++) {
        uint32_t word = weights[tap / 2];
        bool is_widened = tap == taps - 1 && taps % 2;
        uint32_t both = is_widened ? word : mpk_even_bytes(word >> (8 * (tap % 2)));
        sum += (uint32_t)((int16_t)entries[tap] * (int16_t)both);
        sum += (uint32_t)((int16_t)(entries[tap] >> 16) * (int16_t)(both >> 16));
    }
    return sum;
}

static void filter_strands(const mpk_strands_job *job, uint32_t taps) {
    MPK_ASSERT(job->pixel == job->last_pixel && job->repeats_left == job->repeats);
    uint32_t weights_end = (uint32_t)(job->weights_end - job->record) / 4;
    uint32_t line_entries = job->line_gap / 4 + taps + 3;
    uint32_t channel = 0;
    for (const uint8_t *at = job->record; at != job->records_end; at += job->record_bytes, channel++) {
        const mpk_word *record = (const mpk_word *)(const void *)at;
        for (uint32_t pixel = 0; pixel < job->last_pixel + 4; pixel++) {
            uint32_t entry = channel / job->repeats * (job->channel_bytes / 4) + pixel;
            uint32_t sum = record[0];
            for (uint32_t word = 1; word != weights_end; word += mpk_line_weight_bytes(taps) / 4, entry += line_entries)
                sum += weigh_line(job->lines + entry, record + word, taps);
            job->output[pixel * job->pixel_bytes + channel] =
                requantize(sum, record[weights_end], record[weights_end + 1], job->zero_point);
        }
    }
}

void mpk_armv7em_filter_strands_of_3(const mpk_strands_job *job) {
    filter_strands(job, 3);
}

void mpk_armv7em_filter_strands_of_4(const mpk_strands_job *job) {
    filter_strands(job, 4);
}

void mpk_armv7em_filter_strands_of_5(const mpk_strands_job *job) {
    filter_strands(job, 5);
}

void mpk_armv7em_add_row(const mpk_armv7em_add_params *params, const int8_t *a, const int8_t *b, int8_t *output,
                         uint32_t count) {
    MPK_ASSERT(count > 0);
    while (count--) {
        uint32_t centred_b = ((uint32_t)*b++ << 20) + params->b_offset;
        uint32_t sum = rescale(centred_b, params->b_rescale.doubled_multiplier, params->b_rescale.right_shift);
        sum += ((uint32_t)*a++ << 19) + params->a_offset;
        *output++ = requantize(sum, params->sum_rescale.doubled_multiplier, params->sum_rescale.right_shift,
                               params->output_zero);
    }
}
#endif
