/* The kinds of keys that the sort cases use, as a function of the index, for the CPU and the GPU alike. */
#ifndef GPUK_BENCHMARKS_SORT_KEYS_H
#define GPUK_BENCHMARKS_SORT_KEYS_H

#include <math.h>

#include "harness/random.h"

typedef enum key_kind {
    KEYS_NORMAL, /* these two are for floats, the rest for unsigned integers */
    KEYS_EXPONENTIAL,
    KEYS_RANDOM,
    KEYS_ZIPF, /* k from 1 to 2^30, with a chance that falls as 1 / k */
    KEYS_FEW,  /* 16 values */
    KEYS_EQUAL,
    KEYS_SORTED,
    KEYS_REVERSED,
    KEYS_TIMESTAMPS, /* rising, with jitter: seconds in 32 bits, nanoseconds in 64 */
    KEYS_PREFIXED,   /* all but the last 20 bits shared */
    KEYS_REPEATED,   /* each value about 7,000 times */
    KEYS_CLUSTERED,  /* tight groups of about 500, far apart */
} key_kind;

ON_BOTH_SIDES static inline double real_key_at(key_kind kind, size_t i) {
    const double exponential = -log(1 - uniform_at(1, i));
    return kind == KEYS_NORMAL ? sqrt(2 * exponential) * cos(6.283185307179586 * uniform_at(2, i)) : exponential;
}

ON_BOTH_SIDES static inline uint64_t whole_key_at(key_kind kind, bool wide, size_t n, size_t i) {
    const uint64_t bits = bits_at(1, i);
    const uint64_t gap = (wide ? UINT64_MAX : UINT32_MAX) / n;
    switch (kind) {
    case KEYS_ZIPF:
        return (uint64_t)exp2(30 * uniform_at(1, i));
    case KEYS_FEW:
        return bits_at(2, bits % 16);
    case KEYS_EQUAL:
        return 42;
    case KEYS_SORTED:
        return gap * i + bits % gap;
    case KEYS_REVERSED:
        return gap * (n - 1 - i) + bits % gap;
    case KEYS_TIMESTAMPS:
        return wide ? 1700000000000000000U + i * 1000 + bits % 50000 : 1700000000 + i / 16 + bits % 8;
    case KEYS_PREFIXED:
        return bits_at(2, 0) << 20 | bits >> 44;
    case KEYS_REPEATED:
        return bits_at(2, bits % (n / 7000 + 1));
    case KEYS_CLUSTERED:
        return bits_at(2, bits % (n / 500 + 1)) << 8 | bits >> 56;
    default:
        return bits;
    }
}

ON_BOTH_SIDES static inline void store_key(gpuk_type type, key_kind kind, size_t n, void *keys, size_t i) {
    if (type == GPUK_F32)
        ((float *)keys)[i] = (float)real_key_at(kind, i);
    else if (type == GPUK_F64)
        ((double *)keys)[i] = real_key_at(kind, i);
    else if (type == GPUK_U32)
        ((uint32_t *)keys)[i] = (uint32_t)whole_key_at(kind, false, n, i);
    else
        ((uint64_t *)keys)[i] = whole_key_at(kind, true, n, i);
}

#endif
