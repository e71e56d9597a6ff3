/* Generated from packager/deploy/loader/protocol.py by tools/generate_protocol.py. */
#ifndef MPK_LOADER_PROTOCOL_H
#define MPK_LOADER_PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime.h"

#define MPK_PROTOCOL_VERSION 1u
#define MPK_BLOCK_BYTES 512u
#define MPK_ERASE_STRIDE_BYTES 4096u
#define MPK_SUMMED_BYTES 256u
#define MPK_SUM_MULTIPLIER 0x9E3779B1u
#define MPK_RESULT_BYTES 8u
#define MPK_REPLY 128u
#define MPK_NO_SLOT 2u
#define MPK_ANY_CORE 255u
#define MPK_LABEL_MAGIC 0x31534B4Du
#define MPK_PROGRAMMED_GENERATION 0u

enum {
    MPK_COMMAND_HELLO = 109, /* Starts a conversation, and ends what an earlier one borrowed or tried */
    MPK_COMMAND_DESCRIBE = 1, /* Replies with up to 512 bytes of the target's file, as JSON */
    MPK_COMMAND_MODELS = 2, /* Lists the stored models. Slot 2 is active where there is none */
    MPK_COMMAND_SUMS = 3, /* Replies once for each of up to 64 blocks of 256 bytes of the active image */
    MPK_COMMAND_READ = 4, /* Replies with up to 512 bytes of the arena */
    MPK_COMMAND_EXCERPT = 5, /* Replies with up to 512 bytes of a stored image's head or texts, and never its weights. Needs the ability EXCERPTS */
    MPK_COMMAND_WRITE = 16, /* Puts the bytes that follow into the arena */
    MPK_COMMAND_RESET = 17, /* Gives the model fresh state */
    MPK_COMMAND_RUN = 18, /* Runs one inference, unless the last one consumed an input that has not been written since */
    MPK_COMMAND_STEP = 19, /* Runs the next steps of an inference */
    MPK_COMMAND_RELEASE = 20, /* Gives the active model back to the board's own program */
    MPK_COMMAND_BORROW = 21, /* Opens the image of either slot, sealed or not, as a guest */
    MPK_COMMAND_PUSH = 22, /* Pushes up to 512 bytes of readings to a stream. Needs the ability PUSH */
    MPK_COMMAND_FEED = 23, /* Feeds up to 512 bytes of an input's rows. Needs the feature Rows */
    MPK_COMMAND_BEGIN = 32, /* Starts an update, or resumes an interrupted one */
    MPK_COMMAND_ERASE = 33, /* Erases part of what the image needs. The host repeats it until all is erased */
    MPK_COMMAND_PROGRAM = 34, /* Adds the bytes that follow, up to 512, to the image */
    MPK_COMMAND_COPY = 35, /* Adds bytes of the active image to the new one */
    MPK_COMMAND_COMMIT = 36, /* Validates and self-tests the update, and makes it the active model */
    MPK_COMMAND_DISCARD = 37, /* Erases a slot's label */
    MPK_COMMAND_TRY = 38, /* Starts a trial in spare RAM or free flash. Needs the ability TRIALS */
    MPK_COMMAND_TEST = 39, /* Validates the trial, opens it as a guest, and self-tests it. Needs the ability TRIALS */
};

enum {
    MPK_BAD_REQUEST = 32, /* The request is unknown, cut short, out of range or out of order */
    MPK_NOT_GREETED = 33, /* The loader has restarted, or its program took the model back */
    MPK_NO_MODEL = 34, /* There is no such model */
    MPK_NO_ROOM = 35, /* The image is too large. For a trial, the detail is the largest that would fit */
    MPK_NO_FALLBACK = 36, /* The update would overwrite the active model, or take both slots, and may not */
    MPK_FLASH_FAILED = 37, /* The flash did not read back as written */
};

enum {
    MPK_ABILITY_TRIALS = 1,
    MPK_ABILITY_PUSH = 2,
    MPK_ABILITY_EXCERPTS = 4,
};

/* Says which image a slot holds. Its checksum is the CRC-32 of the other fields. */
typedef struct {
    uint32_t magic;
    uint32_t generation;
    uint32_t image_bytes;
    uint32_t image_checksum;
    char name[44];
    uint32_t checksum;
} mpk_slot_label;

/* A reply repeats its request's sequence. A request's status is 0. */
typedef struct {
    uint8_t command;
    uint8_t status;
    uint16_t sequence;
} mpk_frame_head;

/* A room is the largest image that fits. Layouts and features have one bit each, by their number in the image. */
typedef struct {
    uint32_t protocol_version;
    uint32_t image_version;
    uint32_t core;
    uint32_t arena_bytes;
    uint32_t first_slot_room;
    uint32_t second_slot_room;
    uint32_t both_slots_room;
    uint32_t timer_hz;
    uint8_t layouts[16];
    uint32_t program_bytes;
    uint32_t abilities;
    uint32_t features;
    uint8_t more_layouts[16];
} mpk_greeting;

/* A slot with no model that this firmware can run has a label of zeros. */
typedef struct {
    uint32_t active_slot;
    mpk_slot_label labels[2];
} mpk_slot_list;

/* Two unrelated sums: the host tries them at so many offsets that one alone would match by chance. */
typedef struct {
    uint32_t crc;
    uint32_t hash;
} mpk_block_sums;

/* Any data follows it. */
typedef struct {
    uint32_t offset;
} mpk_at_offset;

typedef struct {
    uint32_t first_block;
} mpk_sums_request;

typedef struct {
    uint32_t offset;
    uint32_t bytes;
} mpk_read_request;

typedef struct {
    uint32_t slot;
    uint32_t offset;
} mpk_excerpt_request;

typedef struct {
    uint32_t steps;
    uint32_t from_start;
} mpk_step_request;

/* The readings follow it: int16 where `are_int16` is not 0, and else float32. */
typedef struct {
    uint32_t are_int16;
} mpk_readings_request;

/* Stored values follow it. Where `begins` is not 0, they are an input's first. */
typedef struct {
    uint32_t begins;
} mpk_feed_request;

typedef struct {
    uint32_t image_checksum;
} mpk_borrow_request;

typedef struct {
    uint32_t image_bytes;
    uint32_t image_checksum;
    uint32_t may_take_both_slots;
    uint32_t most_kept_bytes;
    char name[44];
} mpk_begin_request;

typedef struct {
    uint32_t offset;
    uint32_t source_offset;
    uint32_t bytes;
} mpk_copy_request;

typedef struct {
    uint32_t slot;
} mpk_discard_request;

typedef struct {
    uint32_t image_bytes;
    uint32_t image_checksum;
    uint32_t arena_bytes;
} mpk_try_request;

typedef struct {
    uint32_t ticks;
    uint32_t steps;
} mpk_run_reply;

typedef struct {
    uint32_t ticks;
    uint32_t results;
} mpk_readings_reply;

typedef struct {
    uint32_t kept_bytes;
    uint32_t kept_crc;
} mpk_begin_reply;

typedef struct {
    uint32_t erased_bytes;
    uint32_t total_bytes;
} mpk_erase_reply;

typedef struct {
    uint32_t in_ram;
} mpk_try_reply;

/* What comes with a status other than OK. */
typedef struct {
    uint32_t detail;
} mpk_failure_reply;

/* What follows a frame's head. There is room for an offset, a block and the frame's CRC-32. */
typedef union {
    uint8_t bytes[4 + MPK_BLOCK_BYTES + 4];
    mpk_at_offset at_offset;
    mpk_sums_request sums_request;
    mpk_read_request read_request;
    mpk_excerpt_request excerpt_request;
    mpk_step_request step_request;
    mpk_borrow_request borrow_request;
    mpk_readings_request readings_request;
    mpk_feed_request feed_request;
    mpk_begin_request begin_request;
    mpk_copy_request copy_request;
    mpk_discard_request discard_request;
    mpk_try_request try_request;
    mpk_greeting greeting;
    mpk_slot_list slot_list;
    mpk_block_sums block_sums;
} mpk_payload;

/* The reply to a command that changes something. */
typedef union {
    uint8_t bytes[MPK_RESULT_BYTES];
    mpk_run_reply run_reply;
    mpk_readings_reply readings_reply;
    mpk_begin_reply begin_reply;
    mpk_erase_reply erase_reply;
    mpk_try_reply try_reply;
    mpk_failure_reply failure_reply;
} mpk_result;

/* Whether the command only looks. */
static inline bool mpk_is_query(uint32_t command) {
    switch (command) {
    case MPK_COMMAND_HELLO:
    case MPK_COMMAND_DESCRIBE:
    case MPK_COMMAND_MODELS:
    case MPK_COMMAND_SUMS:
    case MPK_COMMAND_READ:
    case MPK_COMMAND_EXCERPT:
        return true;
    }
    return false;
}

/* The shortest payload that the command takes. No frame is long enough for an unknown command. */
static inline uint32_t mpk_request_bytes(uint32_t command) {
    switch (command) {
    case MPK_COMMAND_HELLO: return 0;
    case MPK_COMMAND_DESCRIBE: return sizeof(mpk_at_offset);
    case MPK_COMMAND_MODELS: return 0;
    case MPK_COMMAND_SUMS: return sizeof(mpk_sums_request);
    case MPK_COMMAND_READ: return sizeof(mpk_read_request);
    case MPK_COMMAND_EXCERPT: return sizeof(mpk_excerpt_request);
    case MPK_COMMAND_WRITE: return sizeof(mpk_at_offset);
    case MPK_COMMAND_RESET: return 0;
    case MPK_COMMAND_RUN: return 0;
    case MPK_COMMAND_STEP: return sizeof(mpk_step_request);
    case MPK_COMMAND_RELEASE: return 0;
    case MPK_COMMAND_BORROW: return sizeof(mpk_borrow_request);
    case MPK_COMMAND_PUSH: return sizeof(mpk_readings_request);
    case MPK_COMMAND_FEED: return sizeof(mpk_feed_request);
    case MPK_COMMAND_BEGIN: return sizeof(mpk_begin_request);
    case MPK_COMMAND_ERASE: return 0;
    case MPK_COMMAND_PROGRAM: return sizeof(mpk_at_offset);
    case MPK_COMMAND_COPY: return sizeof(mpk_copy_request);
    case MPK_COMMAND_COMMIT: return 0;
    case MPK_COMMAND_DISCARD: return sizeof(mpk_discard_request);
    case MPK_COMMAND_TRY: return sizeof(mpk_try_request);
    case MPK_COMMAND_TEST: return 0;
    }
    return UINT32_MAX;
}

MPK_STATIC_ASSERT(size_of_slot_label, sizeof(mpk_slot_label) == 64);
MPK_STATIC_ASSERT(size_of_frame_head, sizeof(mpk_frame_head) == 4);
MPK_STATIC_ASSERT(size_of_greeting, sizeof(mpk_greeting) == 76);
MPK_STATIC_ASSERT(size_of_slot_list, sizeof(mpk_slot_list) == 132);
MPK_STATIC_ASSERT(size_of_block_sums, sizeof(mpk_block_sums) == 8);
MPK_STATIC_ASSERT(size_of_at_offset, sizeof(mpk_at_offset) == 4);
MPK_STATIC_ASSERT(size_of_sums_request, sizeof(mpk_sums_request) == 4);
MPK_STATIC_ASSERT(size_of_read_request, sizeof(mpk_read_request) == 8);
MPK_STATIC_ASSERT(size_of_excerpt_request, sizeof(mpk_excerpt_request) == 8);
MPK_STATIC_ASSERT(size_of_step_request, sizeof(mpk_step_request) == 8);
MPK_STATIC_ASSERT(size_of_readings_request, sizeof(mpk_readings_request) == 4);
MPK_STATIC_ASSERT(size_of_feed_request, sizeof(mpk_feed_request) == 4);
MPK_STATIC_ASSERT(size_of_borrow_request, sizeof(mpk_borrow_request) == 4);
MPK_STATIC_ASSERT(size_of_begin_request, sizeof(mpk_begin_request) == 60);
MPK_STATIC_ASSERT(size_of_copy_request, sizeof(mpk_copy_request) == 12);
MPK_STATIC_ASSERT(size_of_discard_request, sizeof(mpk_discard_request) == 4);
MPK_STATIC_ASSERT(size_of_try_request, sizeof(mpk_try_request) == 12);
MPK_STATIC_ASSERT(size_of_run_reply, sizeof(mpk_run_reply) == 8);
MPK_STATIC_ASSERT(size_of_readings_reply, sizeof(mpk_readings_reply) == 8);
MPK_STATIC_ASSERT(size_of_begin_reply, sizeof(mpk_begin_reply) == 8);
MPK_STATIC_ASSERT(size_of_erase_reply, sizeof(mpk_erase_reply) == 8);
MPK_STATIC_ASSERT(size_of_try_reply, sizeof(mpk_try_reply) == 4);
MPK_STATIC_ASSERT(size_of_failure_reply, sizeof(mpk_failure_reply) == 4);

MPK_STATIC_ASSERT(status_ok, MCUPACK_OK == 0);
MPK_STATIC_ASSERT(status_not_an_image, MCUPACK_NOT_AN_IMAGE == 1);
MPK_STATIC_ASSERT(status_bad_checksum, MCUPACK_BAD_CHECKSUM == 3);
MPK_STATIC_ASSERT(status_missing_feature, MCUPACK_MISSING_FEATURE == 5);
MPK_STATIC_ASSERT(status_malformed, MCUPACK_MALFORMED == 7);
MPK_STATIC_ASSERT(status_misaligned, MCUPACK_MISALIGNED == 8);
MPK_STATIC_ASSERT(status_self_test_failed, MCUPACK_SELF_TEST_FAILED == 10);
MPK_STATIC_ASSERT(status_no_new_input, MCUPACK_NO_NEW_INPUT == 11);

#endif
