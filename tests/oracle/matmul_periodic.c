#include "oracle/matmul_periodic.h"

#include <math.h>

enum { ROW_PERIOD = 131, COLUMN_PERIOD = 137 };

typedef struct distinct_lines {
    size_t count;
    float *values; /* [line][k] */
} distinct_lines;

typedef struct dot_product {
    double exact, magnitude, float_loop;
} dot_product;

static distinct_lines make_lines(site *at, const periodic_product *product, bool in_a, uint64_t *seed) {
    const size_t period = in_a ? ROW_PERIOD : COLUMN_PERIOD;
    const size_t wanted = product->batch * (in_a ? product->m : product->n);
    distinct_lines lines = {.count = wanted > 0 && wanted < period ? wanted : period};
    lines.values = site_buffer(at, lines.count * product->k, sizeof(float));
    for (size_t line = 0; line < lines.count; line++)
        for (size_t k = 0; k < product->k; k++)
            lines.values[line * product->k + k] =
                (float)product->pattern((line_place){in_a, line, k, product->k, seed});
    return lines;
}

/* The lines repeat on through the batch. */
static const float *make_operand(site *at, distinct_lines distinct, size_t batch, size_t lines, size_t depth,
                                 bool k_is_contiguous) {
    float *values = site_buffer(at, batch * lines * depth, sizeof(float));
    float *next = values;
    for (size_t matrix = 0; matrix < batch; matrix++) {
        for (size_t outer = 0; outer < (k_is_contiguous ? lines : depth); outer++) {
            for (size_t inner = 0; inner < (k_is_contiguous ? depth : lines); inner++) {
                const unsigned line = (unsigned)(matrix * lines + (k_is_contiguous ? outer : inner));
                *next++ = distinct.values[line % (unsigned)distinct.count * depth + (k_is_contiguous ? inner : outer)];
            }
        }
    }
    return site_input(at, values, batch * lines * depth, sizeof(float));
}

/* A product of two floats is exact in a double, and 29 spare bits cover the sum's roundings. */
static dot_product dot(const float *row, const float *column, size_t depth) {
    dot_product result = {0, 0, 0};
    for (size_t k = 0; k < depth; k++) {
        const double term = (double)row[k] * column[k];
        result.exact += term;
        result.magnitude += fabs(term);
        result.float_loop = (float)(result.float_loop + term);
    }
    return result;
}

static dot_product *make_table(site *at, distinct_lines rows, distinct_lines columns, size_t depth) {
    dot_product *table = site_buffer(at, rows.count * columns.count, sizeof *table);
    for (size_t i = 0; i < rows.count * columns.count; i++)
        table[i] = dot(rows.values + i / columns.count * depth, columns.values + i % columns.count * depth, depth);
    return table;
}

/* What C holds before an update: comparable to the product, so that neither hides an error in the other. */
static float old_element(const dot_product *entry) {
    return isfinite(entry->magnitude) ? (float)(entry->magnitude / 8) : 1;
}

static double tolerance(const periodic_product *product, const dot_product *entry) {
    const double roundings = (double)product->k + 16 + (product->updates ? 2 : 0);
    const double of_inputs = product->precision == GPUK_PRECISION_FAST ? 0x1p-9 : 0;
    return (roundings * 0x1p-24 + of_inputs) * entry->magnitude + roundings * 0x1p-149;
}

typedef struct reference {
    const periodic_product *product;
    size_t rows, columns; /* of the table */
    const dot_product *table;
} reference;

/* `row` counts on through the batch. */
static const dot_product *entry_at(const reference *truth, size_t row, size_t column) {
    const periodic_product *product = truth->product;
    const size_t line = product->shared_b || product->batch == 1 ? column : row / product->m * product->n + column;
    return &truth->table[(unsigned)row % (unsigned)truth->rows * truth->columns +
                         (unsigned)line % (unsigned)truth->columns];
}

static float *make_output(site *at, const reference *truth) {
    const periodic_product *product = truth->product;
    const size_t count = product->batch * product->m * product->n;
    if (!product->updates)
        return site_output(at, count, sizeof(float));
    float *old = site_buffer(at, count, sizeof(float));
    for (size_t row = 0; row < product->batch * product->m; row++)
        for (size_t column = 0; column < product->n; column++)
            old[row * product->n + column] = old_element(entry_at(truth, row, column));
    return site_copy(at, old, count, sizeof(float));
}

static product_errors compare(const reference *truth, const float *found, const char *name) {
    const periodic_product *product = truth->product;
    product_errors squares = {0, 0};
    double norm = 0;
    for (size_t row = 0; row < product->batch * product->m; row++) {
        for (size_t column = 0; column < product->n; column++, found++) {
            const dot_product *entry = entry_at(truth, row, column);
            const double expected = product->updates ? 2.0 * old_element(entry) - entry->exact / 2 : entry->exact;
            const double limit = isfinite(expected) ? tolerance(product, entry) : 0;
            const bool plainly_right = fabs(*found - expected) <= limit || (isnan(*found) && isnan(expected));
            if (!plainly_right)
                expect_near(*found, expected, limit,
                            "%s, %zu of %zu x %zu x %zu, precision %d, transposes %d %d, update %d: C[%zu][%zu]", name,
                            product->batch, product->m, product->n, product->k, (int)product->precision,
                            product->transpose_a, product->transpose_b, product->updates, row, column);
            squares.found += (*found - expected) * (*found - expected);
            squares.of_float_loop += (entry->float_loop - entry->exact) * (entry->float_loop - entry->exact);
            norm += entry->exact * entry->exact;
        }
    }
    return (product_errors){sqrt(squares.found / norm), sqrt(squares.of_float_loop / norm)};
}

product_errors check_periodic_product(site *at, periodic_product product, const char *name) {
    uint64_t seed = product.m + product.k;
    const distinct_lines rows = make_lines(at, &product, true, &seed);
    const distinct_lines columns = make_lines(at, &product, false, &seed);
    const reference truth = {&product, rows.count, columns.count, make_table(at, rows, columns, product.k)};
    const float *a = make_operand(at, rows, product.batch, product.m, product.k, !product.transpose_a);
    const float *b =
        make_operand(at, columns, product.shared_b ? 1 : product.batch, product.n, product.k, product.transpose_b);
    float *c = make_output(at, &truth);

    const gpuk_gemm_options options = {
        .transpose_a = product.transpose_a, .transpose_b = product.transpose_b, .precision = product.precision};
    EXPECT_OK(at, gpuk_gemm_batched(at->context, GPUK_F32, product.batch, product.m, product.n, product.k,
                                    product.updates ? -0.5 : 1, a, product.m * product.k, b,
                                    product.shared_b ? 0 : product.k * product.n, product.updates ? 2 : 0, c,
                                    product.m * product.n, &options));
    const product_errors errors = compare(&truth, site_fetch(at, c), name);
    site_release(at);
    return errors;
}
