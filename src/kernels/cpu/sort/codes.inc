/* Turns keys as wide as CODE into unsigned codes that rise in the wanted order, and back. */

#define SIGN ((CODE)1 << (8 * sizeof(CODE) - 1))

/* Negative floats fall as their bits rise, so all but their sign is flipped. */
static ALWAYS_INLINE CODE TYPED(flip_negative)(CODE bits, bool is_float) {
    return is_float && bits >= SIGN ? bits ^ (SIGN - 1) : bits;
}

/* Brings the first key to code 0. Negative NaNs lie below it, and wrap round to the top. */
static CODE TYPED(code_offset)(const sort_job *job) {
    return job->is_float ? INFINITY_BITS + 1 : job->is_signed ? SIGN : 0;
}

/* With indices the sort is stable, so keys that tie must share a code: the two zeros, and all NaNs. */
VECTORISED static void TYPED(encode)(const sort_job *job, size_t begin, size_t end) {
    const CODE *keys = job->problem->keys;
    CODE *codes = job->arrays.codes[0];
    const bool is_float = job->is_float;
    const bool merge_ties = is_float && job->arrays.indices[0];
    const CODE offset = TYPED(code_offset)(job);
    const CODE reverse = job->problem->descending ? ~(CODE)0 : 0;
#pragma omp simd
    for (size_t i = begin; i < end; i++) {
        const CODE magnitude = keys[i] & (SIGN - 1);
        const CODE tied = magnitude > INFINITY_BITS ? SIGN - 1 : magnitude == 0 ? 0 : keys[i];
        codes[i] = (TYPED(flip_negative)(merge_ties ? tied : keys[i], is_float) + offset) ^ reverse;
    }
}

VECTORISED static void TYPED(decode)(const sort_job *job, size_t begin, size_t end) {
    CODE *codes = job->arrays.codes[0];
    const bool is_float = job->is_float;
    const CODE offset = TYPED(code_offset)(job);
    const CODE reverse = job->problem->descending ? ~(CODE)0 : 0;
#pragma omp simd
    for (size_t i = begin; i < end; i++)
        codes[i] = TYPED(flip_negative)((codes[i] ^ reverse) - offset, is_float);
}

#undef SIGN
#undef INFINITY_BITS
#undef CODE
#undef SUFFIX
