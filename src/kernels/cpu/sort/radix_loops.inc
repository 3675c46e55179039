/* The radix sort's loops, for codes of type CODE. */

VECTORISED static code_range TYPED(find_range)(const radix_arrays *arrays, part p) {
    const CODE *codes = arrays->codes[p.side];
    CODE lowest = codes[p.begin];
    CODE highest = lowest;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
    for (size_t i = p.begin; i < p.end; i++) {
        lowest = codes[i] < lowest ? codes[i] : lowest;
        highest = codes[i] > highest ? codes[i] : highest;
    }
    return (code_range){lowest, highest};
}

static void TYPED(count_digits)(const radix_arrays *arrays, part p, digit_rule rule, size_t *counts) {
    const CODE *codes = arrays->codes[p.side];
    for (size_t i = p.begin; i < p.end; i++)
        counts[(codes[i] - rule.lowest) >> rule.shift & rule.mask]++;
}

/* Moves each code to the next place for its digit, on the other side. */
static void TYPED(scatter)(const radix_arrays *arrays, part p, digit_rule rule, size_t *next_place) {
    const CODE *codes = arrays->codes[p.side];
    const uint64_t *indices = arrays->indices[p.side];
    CODE *codes_to = arrays->codes[!p.side];
    uint64_t *indices_to = arrays->indices[!p.side];
    for (size_t i = p.begin; i < p.end; i++) {
        const CODE code = codes[i];
        const size_t place = next_place[(code - rule.lowest) >> rule.shift & rule.mask]++;
        codes_to[place] = code;
        if (indices)
            indices_to[place] = indices[i];
    }
}

/* Leaves the part on side 0. */
static void TYPED(insertion_sort)(const radix_arrays *arrays, part p) {
    const CODE *codes = arrays->codes[p.side];
    const uint64_t *indices = arrays->indices[p.side];
    CODE *codes_to = arrays->codes[0];
    uint64_t *indices_to = arrays->indices[0];
    for (size_t i = p.begin; i < p.end; i++) {
        const CODE code = codes[i];
        const uint64_t index = indices ? indices[i] : 0;
        size_t place = i;
        for (; place > p.begin && codes_to[place - 1] > code; place--) {
            codes_to[place] = codes_to[place - 1];
            if (indices)
                indices_to[place] = indices_to[place - 1];
        }
        codes_to[place] = code;
        if (indices)
            indices_to[place] = index;
    }
}

#undef CODE
#undef SUFFIX
