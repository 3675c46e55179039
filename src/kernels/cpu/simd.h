/* Vectors for the files named *_simd.c: see isa.h.
 *
 * Arithmetic is written with the compiler's vector types, which serve every ISA. This file adds loads, stores and
 * shuffles. They work on 32-bit words, so one version serves all element types: a cast between vector types keeps the
 * bits, and a 64-bit lane is two words that move together. */
#ifndef GPUK_KERNELS_CPU_SIMD_H
#define GPUK_KERNELS_CPU_SIMD_H

#include <string.h>

#include "kernels/cpu/isa.h"

#if defined(GPUK_AVX512)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define PER_ISA(name) TYPED_WITH(name, avx512)
#define WORD_NUMBERS {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
#elif defined(GPUK_AVX2)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define PER_ISA(name) TYPED_WITH(name, avx2)
#define WORD_NUMBERS {0, 1, 2, 3, 4, 5, 6, 7}
#else /* NEON, SSE2, or whatever the compiler makes of 16 bytes */
#define VECTOR_BYTES 16
#define PER_ISA(name) TYPED_WITH(name, portable)
#define WORD_NUMBERS {0, 1, 2, 3}
#endif

/* A `for` with constant bounds that unrolls whole, which keeps arrays of vectors in registers and makes shuffles
 * constant. Under a sanitizer the unrolled checks would take minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
#define FOR_UNROLLED for
#elif defined(__clang__)
#define FOR_UNROLLED _Pragma("clang loop unroll(full)") for
#else
#define FOR_UNROLLED _Pragma("GCC unroll 32") for
#endif

typedef int32_t vector_i32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vector_i64 __attribute__((vector_size(VECTOR_BYTES)));
typedef float vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));
typedef vector_i32 words;

enum { CACHE_LINE = 64, WORD_BYTES = 4, WORDS = VECTOR_BYTES / WORD_BYTES };

static ALWAYS_INLINE int log2_of(int power_of_two) {
    return __builtin_ctz((unsigned)power_of_two);
}

/* ---- Memory. No address needs alignment. ---- */

typedef int32_t unaligned_words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

static ALWAYS_INLINE words load_vector(const void *from) {
    return *(const unaligned_words *)from;
}

static ALWAYS_INLINE void store_vector(void *to, words v) {
    *(unaligned_words *)to = v;
}

/* All ones in the words of the first `bytes`. */
static ALWAYS_INLINE words first_bytes(size_t bytes) {
    return (words)WORD_NUMBERS * WORD_BYTES < (int32_t)bytes;
}

/* Reads whole words, from none to a vector of them, and touches no memory beyond. The other words are 0. */
static ALWAYS_INLINE words load_first(const void *from, size_t bytes) {
#if defined(GPUK_AVX512)
    return (words)_mm512_maskz_loadu_epi32((__mmask16)_bzhi_u32(~0U, (unsigned)bytes / WORD_BYTES), from);
#elif defined(GPUK_AVX2)
    return (words)_mm256_maskload_epi32(from, (__m256i)first_bytes(bytes));
#else
    const char *at = from;
    int32_t word[WORDS] = {0};
    FOR_UNROLLED (size_t i = 0; i < WORDS; i++)
        if (i * WORD_BYTES < bytes)
            memcpy(&word[i], at + i * WORD_BYTES, WORD_BYTES);
    return (words){word[0], word[1], word[2], word[3]};
#endif
}

static ALWAYS_INLINE void store_first(void *to, words v, size_t bytes) {
#if defined(GPUK_AVX512)
    _mm512_mask_storeu_epi32(to, (__mmask16)_bzhi_u32(~0U, (unsigned)bytes / WORD_BYTES), (__m512i)v);
#elif defined(GPUK_AVX2)
    _mm256_maskstore_epi32(to, (__m256i)first_bytes(bytes), (__m256i)v);
#else
    FOR_UNROLLED (size_t i = 0; i < WORDS; i++)
        if (i * WORD_BYTES < bytes)
            memcpy((char *)to + i * WORD_BYTES, &(int32_t){v[i]}, WORD_BYTES);
#endif
}

/* store_first for less than a vector, where `bytes` seldom changes. AVX2's masked store is slow on AMD's Zen 3, and
 * branches that are predicted cost little. */
static ALWAYS_INLINE void store_first_by_branches(void *to, words v, size_t bytes) {
#if defined(GPUK_AVX2)
    char *at = to;
    __m128i rest = _mm256_castsi256_si128((__m256i)v);
    if (bytes & 16) {
        memcpy(at, &rest, 16);
        rest = _mm256_extracti128_si256((__m256i)v, 1);
    }
    if (bytes & 8) {
        _mm_storeu_si64(at + (bytes & 16), rest);
        rest = _mm_unpackhi_epi64(rest, rest);
    }
    if (bytes & 4)
        memcpy(at + (bytes & 24), &(int32_t){_mm_cvtsi128_si32(rest)}, 4);
#else
    store_first(to, v, bytes);
#endif
}

/* ---- Shuffles. The patterns are constants, so the compiler finds the best instruction for each. ---- */

/* Word i of the result is word index[i] of a and b laid end to end. */
static ALWAYS_INLINE words shuffle(words a, words b, words index) {
#ifdef __clang__
    words result = a;
    FOR_UNROLLED (int i = 0; i < WORDS; i++)
        result[i] = index[i] < WORDS ? a[index[i] % WORDS] : b[index[i] % WORDS];
    return result;
#else
    return __builtin_shuffle(a, b, index);
#endif
}

/* Word i trades places with word i ^ bits. */
static ALWAYS_INLINE words swap_words(words v, int bits) {
    return shuffle(v, v, (words)WORD_NUMBERS ^ bits);
}

/* Word i comes from `set` if i has `bit`, and else from `clear`. */
static ALWAYS_INLINE words blend_words(words clear, words set, int bit) {
    const words i = WORD_NUMBERS;
    return shuffle(clear, set, i + (((i & bit) != 0) & WORDS));
}

/* One step of a transposition: a's words whose number has `bit` trade places with b's words whose number lacks it. */
static ALWAYS_INLINE void trade_words(words *a, words *b, int bit) {
    const words i = WORD_NUMBERS;
    const words from_b = ((i & bit) != 0) & WORDS;
    const words old_a = *a;
    if (VECTOR_BYTES == 32 && bit == 1) { /* AVX2 has no one instruction for this */
        *a = blend_words(old_a, swap_words(*b, bit), bit);
        *b = blend_words(swap_words(old_a, bit), *b, bit);
    } else {
        *a = shuffle(old_a, *b, (i & ~bit) + from_b);
        *b = shuffle(old_a, *b, (i | bit) + from_b);
    }
}

/* Sees `side` vectors as squares of side x side lanes that lie abreast, and transposes each square. */
static ALWAYS_INLINE void transpose_lanes(words *v, int side, int words_per_lane) {
    FOR_UNROLLED (int step = 0; step < log2_of(side); step++) {
        FOR_UNROLLED (int row = 0; row < side; row++)
            if (!(row >> step & 1))
                trade_words(&v[row], &v[row + (1 << step)], words_per_lane << step);
    }
}

#endif
