#include "sampling/pattern.h"

#include "util/arena.h"

#include <stdbool.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define STEP UINT64_C(0x9E3779B97F4A7C15)

typedef uint64_t word_pair __attribute__((vector_size(16), aligned(8), may_alias));
typedef uint64_t word_quad __attribute__((vector_size(32), aligned(8), may_alias));

void bw_pattern_fill(void *memory, uint64_t offset, uint64_t bytes, uint64_t seed, uint64_t flip) {
    uint64_t *words = memory, count = bytes / 8, first = seed + offset / 8 * STEP;
    word_pair x = {first, first + STEP};
    for (uint64_t i = 0; i + 1 < count; i += 2, x += 2 * STEP)
        *(word_pair *)(words + i) = x ^ (x >> 32) ^ flip;
    if (count % 2)
        words[count - 1] = x[0] ^ (x[0] >> 32) ^ flip;
}

void bw_pattern_stream(void *memory, uint64_t offset, uint64_t bytes, uint64_t seed,
                       uint64_t flip) {
    uint64_t streamed = 0;
#ifdef __x86_64__
    uint64_t first = seed + offset / 8 * STEP;
    word_pair x = {first, first + STEP};
    for (; (uintptr_t)memory % 16 == 0 && streamed + 16 <= bytes; streamed += 16, x += 2 * STEP)
        _mm_stream_si128((void *)((char *)memory + streamed), (__m128i)(x ^ (x >> 32) ^ flip));
    _mm_sfence();
#endif
    bw_pattern_fill((char *)memory + streamed, offset + streamed, bytes - streamed, seed, flip);
}

uint64_t bw_shifted_seed(uint64_t seed, uint64_t bytes) {
    return seed - bytes / 8 * STEP;
}

/* Written so that the compiler can use the widest vectors that the CPU has. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx2", "default")))
#endif
static bool
lines_match(const uint64_t *words, uint64_t count, uint64_t first, uint64_t flip) {
    word_quad x = {first, first + STEP, first + 2 * STEP, first + 3 * STEP}, wrong = {0};
    for (uint64_t i = 0; i < count; i += 4, x += 4 * STEP)
        wrong |= *(const word_quad *)(words + i) ^ x ^ (x >> 32) ^ flip;
    return !(wrong[0] | wrong[1] | wrong[2] | wrong[3]);
}

static int64_t check_run(const uint64_t *words, uint64_t offset, uint64_t bytes,
                         const bw_pattern *pattern, uint64_t flip) {
    uint64_t x = pattern->seed + offset / 8 * STEP, i = 0;
    if (pattern->factor == 1 && pattern->addend == 0 && lines_match(words, bytes / 32 * 4, x, flip))
        i = bytes / 32 * 4;
    for (x += i * STEP; i < bytes / 8; i++, x += STEP) {
        uint64_t wrong = words[i] ^ flip ^ ((x ^ (x >> 32)) * pattern->factor + pattern->addend);
        if (wrong)
            return (int64_t)(offset + i * 8) + __builtin_ctzll(wrong) / 8;
    }
    return -1;
}

int64_t bw_pattern_check(const void *memory, uint64_t offset, uint64_t bytes,
                         const bw_pattern *pattern) {
    for (uint64_t done = 0; done < bytes;) {
        uint64_t within = (offset + done) % pattern->stride;
        uint64_t run = pattern->stride - within, flip = BW_POISON;
        if (within + 8 <= pattern->bytes) {
            run = (pattern->bytes - within) / 8 * 8;
            flip = 0;
        } else if (within < pattern->bytes) {
            run = 8;
            flip <<= 8 * (pattern->bytes - within);
        }
        run = BW_MIN(run, bytes - done);
        int64_t bad =
            check_run((const uint64_t *)memory + done / 8, offset + done, run, pattern, flip);
        if (bad >= 0)
            return bad;
        done += run;
    }
    return -1;
}

void bw_read_all(const void *memory, uint64_t bytes) {
    const volatile word_pair *pairs = memory;
    for (uint64_t i = 0; i < bytes / 64 * 4; i += 4) {
        word_pair line = pairs[i] ^ pairs[i + 1] ^ pairs[i + 2] ^ pairs[i + 3];
        (void)line;
    }
    bw_read_every((const char *)memory + bytes / 64 * 64, bytes % 64, 1);
}

void bw_read_every(const void *memory, uint64_t bytes, uint64_t step) {
    for (uint64_t at = 0; at < bytes; at += step)
        (void)((const volatile char *)memory)[at];
}
