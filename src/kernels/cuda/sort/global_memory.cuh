// Loads and stores of 4 or 8 bytes that name global memory. The compiler cannot infer that of a pointer which it read
// from shared memory.
#pragma once

namespace gpuk {

// For memory that other blocks have just written, of which the L1 cache may hold stale lines.
template <class Word>
__device__ Word load_past_l1(const Word *from) {
    Word word = 0;
    if constexpr (sizeof(Word) == 4)
        asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
    else
        asm volatile("ld.global.cg.u64 %0, [%1];" : "=l"(word) : "l"(from) : "memory");
    return word;
}

template <class Word>
__device__ void store_global(Word *to, Word word) {
    if constexpr (sizeof(Word) == 4)
        asm volatile("st.global.u32 [%0], %1;" ::"l"(to), "r"(word) : "memory");
    else
        asm volatile("st.global.u64 [%0], %1;" ::"l"(to), "l"(word) : "memory");
}

} // namespace gpuk
