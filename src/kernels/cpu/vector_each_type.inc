/* Includes the file that LOOPS names once for each type that a vector_operator can have. */

#define IS_UNSIGNED 0

#define T float
#define SUFFIX f32
#include LOOPS
#undef T
#undef SUFFIX

#define T double
#define SUFFIX f64
#include LOOPS
#undef T
#undef SUFFIX

#undef IS_UNSIGNED
#define IS_UNSIGNED 1

#define T uint32_t
#define SUFFIX u32
#include LOOPS
#undef T
#undef SUFFIX

#define T uint64_t
#define SUFFIX u64
#include LOOPS
#undef T
#undef SUFFIX

#undef IS_UNSIGNED
