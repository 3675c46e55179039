// TUNING(type, name, reference value, the gpuk-bench cases that it moves)
//
// The reference values are for an H100. A row of table.cu overrides them for its GPU, and so does the variable
// GPUK_TUNE, as "name=value,...". scripts/refit_tunings.py tries other values on the cases named here. Any value above
// 0 gives right results: the kernels' own limits apply on top.

// Not fitted: 1 selects the plain kernels of the basic.cu files.
TUNING(bool, basic_kernels, false, "")

// ---- Matrix products ----

// How many times as fast as plain multiply-adds a method on the tensor cores must be, by the row's rates.
TUNING(double, matmul_tensor_margin, 1.25, "matmul-4096")
// The least reuse (multiply-adds for each value of A and B), work (multiply-adds) and size of C for each method.
TUNING(double, matmul_fp16x3_reuse, 176, "matmul-edge-*")
TUNING(double, matmul_fp16x3_work, 2.5e8, "matmul-edge-*")
TUNING(double, matmul_fp16x3_elements, 3e5, "matmul-edge-*")
TUNING(double, matmul_tf32x3_reuse, 16, "matmul-edge-*")
TUNING(double, matmul_tf32x3_work, 3e7, "matmul-edge-*,matmul-256")
// The time of FP16x3's tile of one warpgroup, over that of its tile of two.
TUNING(double, matmul_fp16x3_small_tile_cost, 0.56, "matmul-1024,matmul-edge-*")
// Starting and storing a tile of 3xTF32 takes as long as this much of k, and so does its split-K reduction.
TUNING(size_t, matmul_tf32x3_overhead_depth, 96, "matmul-skinny,matmul-deep,matmul-edge-*")
// The size of a matrix from which a thin tile may beat GEMV, and how much of k a thread of GEMV should take.
TUNING(size_t, matmul_thin_tile_elements, 3000000, "matmul-vector*")
TUNING(size_t, matmul_gemv_thread_depth, 96, "matmul-vector*")
// The tiled kernel's latency for each stage; the start of a split-K reduction; and each byte that it reads.
TUNING(float, matmul_stage_latency_ns, 57, "matmul-256,matmul-edge-*")
TUNING(float, matmul_split_k_ns, 820, "matmul-256,matmul-edge-*")
TUNING(float, matmul_split_k_byte_ns, 0.016, "matmul-256,matmul-edge-*")
// F16 and BF16: the start of the wgmma kernel, and the work that repays a copy of unaligned operands.
TUNING(float, matmul_wgmma_start_ns, 3700, "matmul-bf16-edge*")
TUNING(double, matmul_half_copy_work, 1 << 27, "matmul-bf16-edge*")
// The modular method: how many times as fast as the tiles it must seem; the launches of a panel; and each byte that one
// SM moves outside the products.
TUNING(double, matmul_modular_margin, 1.08, "matmul-modular-edge*")
TUNING(double, matmul_modular_start_ns, 25000, "matmul-modular-edge*")
TUNING(double, matmul_modular_byte_ns, 0.051, "matmul-modular-edge*")
// Not fitted: its most scratch memory, which holds an F64 product of 8192^3 in one panel.
TUNING(size_t, matmul_modular_scratch_bytes, size_t{3} << 30, "")
// Not fitted: the most clocks of plain multiply-adds in one launch of the tiled kernel, about a sixth of a second.
TUNING(double, matmul_launch_clocks, 1 << 28, "")

// ---- N-body ----

// The persistent kernel takes the steps of up to this many bodies for each SM, and the symmetric one the rest.
TUNING(int, nbody_persistent_bodies_per_sm, 16, "nbody-1024,nbody-2048")
// What a pair costs the symmetric kernel in short rows, over what it costs in long ones.
TUNING(double, nbody_short_row_cost, 1.1, "nbody-4096,nbody-16k")
// Up to this many bodies, the Hermite scheme runs in one block, which needs no grid barrier.
TUNING(int, nbody_hermite_one_block, 64, "nbody-hermite-64")
// Its persistent kernel takes up to this many test bodies, or as many as there are sources.
TUNING(int, nbody_hermite_test_bodies, 16384, "nbody-hermite-test")

// ---- The RDF ----

// Frames of up to this many atoms take all pairs. Here both methods take as long, with r_max near half a triclinic
// cell.
TUNING(size_t, rdf_small_frame, 768, "rdf-tiny,rdf-small-*")
// With fewer tiles than this for each warp, a tile's work is dealt into parts.
TUNING(size_t, rdf_jobs_per_warp, 2, "rdf-one-frame")
// The least share of the bins for which an outer table pays; a shorter one would miss too many pairs.
TUNING(double, rdf_min_outer_share, 0.6, "rdf-cube,rdf-frames")
// More passes over parts of the bins cost as much as atomics on global memory.
TUNING(size_t, rdf_max_passes, 24, "rdf-many-bins")
// Not fitted: the longest that a launch may take. The rows of GPUs that drive no display lift it.
TUNING(double, rdf_clocks_per_launch, 5e8, "")

// ---- Sorts ----

// The most keys for each rank sort. Past its own limit, a method hands over to the next.
TUNING(size_t, sort_rank_count_keys, 2048, "sort-10,sort-small-11,sort-small-12")
TUNING(size_t, sort_rank_search_keys, 16384, "sort-small-13,sort-14,sort-small-15")
TUNING(size_t, sort_rank_merge_keys, 65536, "sort-small-15,sort-keys-normal-16,sort-keys-zipf-16")
// For the sample sort: the least mean length of segments, and the fewest 32-bit keys with an order or ranks.
TUNING(size_t, sort_sample_segment_keys, 16384, "sort-segments-10000,sort-segments-20000,sort-segments-65536")
TUNING(size_t, sort_sample_order_keys, 1 << 25, "sort-stable-order-*,sort-order*")
// It leaves those to Onesweep if a key's value typically occurs this often.
TUNING(double, sort_many_ties, 24, "sort-order*")

// ---- Scans, reductions and grids ----

// Arrays of fewer bytes take a scan without TMA, which starts sooner: the one in registers, if they can.
TUNING(size_t, scan_small_bytes, 1 << 20, "scan-16")
// How many tiles of 30 KB the TMA scan prefetches ahead: enough to hide the memory's latency, and well inside L2.
TUNING(unsigned, scan_prefetch_tiles, 100, "scan-28,scan-24,scan-f64")
// Short blocks even out the load, and few keep the last block's work short.
TUNING(size_t, reduce_blocks_per_sm, 128, "reduce")
// The rows of a one-step strip. Tall strips overlap less; short ones keep the GPU on neighbouring rows of memory.
TUNING(int, stencil_strip_rows, 7, "stencil-1,stencil-odd")
// What it costs a tile to read and write a cell, and to take a step, in units of one tap.
TUNING(double, stencil_move_cost, 20, "stencil-row*,stencil-wide,stencil-tall")
TUNING(double, stencil_step_cost, 3, "stencil-row*,stencil-wide,stencil-tall")
// Temporal blocking in three dimensions pays while it computes fewer than this many cells for each of the grid's.
TUNING(double, stencil_blocked_cost, 3, "stencil-3d-16*")

// ---- Expressions ----

// Warps that share a reduction, for each multiprocessor. More of them even out the end, but leave more to fold.
TUNING(size_t, eval_reducing_warps_per_sm, 64, "eval-dot,eval-row-sums,eval-column-sums")
// How far ahead of a warp the inputs are prefetched into L2.
TUNING(size_t, eval_prefetch_bytes, 1 << 20, "eval-gelu,eval-softmax,eval-black-scholes,eval-adam")
// Tiles that a warp takes of a large grid with no reduction.
TUNING(size_t, eval_tiles_per_warp, 1, "eval-gelu,eval-softmax,eval-black-scholes,eval-adam")

// ---- Selection ----

// How far ahead of a warp gpuk_unique prefetches its keys into L2.
TUNING(size_t, unique_prefetch_bytes, 2 << 20, "select-unique*")
// A histogram that needs more ranges of bins than this goes to global atomics.
TUNING(size_t, histogram_max_ranges, 8, "select-histogram-*")
// A search builds a tree for at least so many queries, and at least one for so many sorted keys.
TUNING(size_t, search_tree_min_queries, 1 << 17, "select-search-*")
TUNING(size_t, search_tree_keys_per_query, 64, "select-search-*")
