/* The kernels for accumulators of type REAL, and their table. */

#define VECTOR TYPED(vector)
#define LANES (VECTOR_BYTES / sizeof(REAL))
#define TILE_COLUMNS (TILE_VECTORS * LANES)

/* `count` is at most LANES, and the other lanes are 0. A constant LANES gives a plain load or store. */
static ALWAYS_INLINE VECTOR TYPED(load)(const REAL *from, size_t count) {
    if (!__builtin_constant_p(count) || count < LANES)
        return (VECTOR)load_first(from, count * sizeof(REAL));
    VECTOR v;
    memcpy(&v, from, sizeof v);
    return v;
}

static ALWAYS_INLINE void TYPED(store)(REAL *to, VECTOR v, size_t count) {
    if (count == LANES)
        memcpy(to, &v, sizeof v);
    else
        store_first_by_branches(to, (words)v, count * sizeof(REAL));
}

#include "kernels/cpu/matmul/pack.inc"

#include "kernels/cpu/matmul/gemm.inc"
#include "kernels/cpu/matmul/gemv.inc"

static ALWAYS_INLINE void TYPED(write_elements)(gpuk_type type, result c, size_t row, size_t column, const REAL *sums,
                                                size_t count) {
    const size_t first = row * c.row_stride + column * c.column_stride;
    const bool half = type == GPUK_F16 || type == GPUK_BF16;
    uint16_t *halves = (uint16_t *)c.data + first;
    REAL *reals = (REAL *)c.data + (half ? 0 : first);
    for (size_t i = 0; i < count; i++) {
        const size_t at = i * c.column_stride;
        REAL value = (REAL)c.alpha * sums[i];
        if (c.beta != 0)
            value += (REAL)c.beta * (half ? widen_half(type, halves[at]) : reals[at]);
        const size_t of_bias = c.bias_per_row ? row : column + i;
        if (c.bias)
            value += half ? widen_half(type, ((const uint16_t *)c.bias)[of_bias]) : ((const REAL *)c.bias)[of_bias];
        if (half)
            halves[at] = narrow_to_half(type, (float)value);
        else
            reals[at] = value;
    }
}

static void TYPED(epilogue)(result c, size_t rows, size_t columns, const void *sums, size_t pitch, size_t stride,
                            size_t count) {
    enum { BATCH = 256 };
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column += BATCH) {
            const size_t width = min_size(BATCH, columns - column);
            REAL total[BATCH];
            memset(total, 0, width * sizeof(REAL));
            for (size_t part = 0; part < count; part++)
                for (size_t i = 0; i < width; i++)
                    total[i] += ((const REAL *)sums)[part * stride + row * pitch + column + i];
            if (sizeof(REAL) == sizeof(float) && c.type == GPUK_F16)
                TYPED(write_elements)(GPUK_F16, c, row, column, total, width);
            else if (sizeof(REAL) == sizeof(float) && c.type == GPUK_BF16)
                TYPED(write_elements)(GPUK_BF16, c, row, column, total, width);
            else
                TYPED(write_elements)(GPUK_F32, c, row, column, total, width);
        }
}

const matmul_kernels PER_ISA(TYPED(matmul_kernels)) = {
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .panel_bytes = PANEL_BYTES,
    .panel_depth = TYPED(PANEL_DEPTH),
    .gemm = TYPED(gemm),
    .gemv = TYPED(gemv),
    .epilogue = TYPED(epilogue),
};

#undef REAL
#undef SUFFIX
