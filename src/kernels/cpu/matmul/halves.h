/* Conversions between float and the two 16-bit formats, which C11 has no types for. Narrowing rounds to nearest even.
 */
#ifndef GPUK_KERNELS_CPU_MATMUL_HALVES_H
#define GPUK_KERNELS_CPU_MATMUL_HALVES_H

#include <math.h>
#include <stdint.h>

#include "kernels/cpu/common.h"

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

/* BF16 is the upper half of a float. */
static ALWAYS_INLINE float widen_bf16(uint16_t half) {
    return (float_bits){.bits = (uint32_t)half << 16}.value;
}

static ALWAYS_INLINE uint16_t narrow_bf16(float value) {
    const uint32_t bits = (float_bits){value}.bits;
    return isnan(value) ? 0x7fff : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* F16 has 13 fewer bits of fraction than a float, and its exponent's bias is 112 lower. */
enum { F16_SHIFT = 13, F16_BIAS_GAP = 112 << 23, F16_SMALLEST_NORMAL = 0x400, F16_INFINITY = 0x7c00 };

static ALWAYS_INLINE float widen_f16(uint16_t half) {
    const uint32_t size = half & 0x7fffU;
    const uint32_t normal = (size << F16_SHIFT) + (size < F16_INFINITY ? F16_BIAS_GAP : 2 * F16_BIAS_GAP);
    const uint32_t subnormal = (float_bits){(float)(int)size * 0x1p-24F}.bits;
    return (float_bits){.bits = (half & 0x8000U) << 16 | (size < F16_SMALLEST_NORMAL ? subnormal : normal)}.value;
}

static ALWAYS_INLINE uint16_t narrow_f16(float value) {
    const float_bits size = {fabsf(value)};
    const uint32_t normal = (size.bits - F16_BIAS_GAP + 0xfff + (size.bits >> F16_SHIFT & 1)) >> F16_SHIFT;
    /* Floats near 0.5 are as far apart as F16's subnormals, so this sum does the rounding. */
    const uint32_t subnormal = (float_bits){size.value + 0.5F}.bits - (float_bits){0.5F}.bits;
    const uint32_t finite = size.value < 0x1p-14F ? subnormal : normal;
    const uint32_t rounded = size.value < 0x1p16F ? finite : F16_INFINITY;
    return isnan(value) ? 0x7fff : (uint16_t)(((float_bits){value}.bits >> 16 & 0x8000U) | rounded);
}

#endif
