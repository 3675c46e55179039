/* A vector_operator on elements of type T. `how` is a constant at every use, so each loop keeps just one case.
 * IS_UNSIGNED says whether T can hold ranks. As on the GPU, values are lifted to ranks for PICK, and lowered again. */

static ALWAYS_INLINE T TYPED(from_bits)(uint64_t bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#if IS_UNSIGNED
static ALWAYS_INLINE T TYPED(flip_if_negative)(ranking rank, T bits) {
    const T all_ones_if_negative = 0 - (bits >> (8 * sizeof(T) - 1));
    return bits ^ (all_ones_if_negative & (T)rank.negative_flip);
}

static ALWAYS_INLINE T TYPED(lift)(arithmetic how, ranking rank, T element) {
    return how == PICK ? (TYPED(flip_if_negative)(rank, element) ^ (T)rank.flip) - (T)rank.bias : element;
}

static ALWAYS_INLINE T TYPED(lower)(arithmetic how, ranking rank, T value) {
    return how == PICK ? TYPED(flip_if_negative)(rank, (value + (T)rank.bias) ^ (T)rank.flip) : value;
}
#else
static ALWAYS_INLINE T TYPED(lift)(arithmetic how, ranking rank, T element) {
    (void)how, (void)rank;
    return element;
}

static ALWAYS_INLINE T TYPED(lower)(arithmetic how, ranking rank, T value) {
    (void)how, (void)rank;
    return value;
}
#endif

static ALWAYS_INLINE T TYPED(combine)(arithmetic how, T a, T b) {
    switch (how) {
    case ADD:
        return a + b;
    case MULTIPLY:
        return a * b;
    case SUBTRACT:
        return a - b;
    case DIVIDE:
        return a / b;
    default:
        return a < b ? b : a;
    }
}
