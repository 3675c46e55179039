/* Every computing function inside a CUDA graph. */
#include "harness/cuda.h"
#include "library/support/catalogue.h"

static void copy_data(site *at, const operands *from, const operands *to) {
    const size_t n = from->side * from->side;
    assert_int_equal(gpuk_copy(at->context, 4 * n, from->a, (void *)to->a), GPUK_OK);
    assert_int_equal(gpuk_copy(at->context, 4 * n, from->b, (void *)to->b), GPUK_OK);
    assert_int_equal(gpuk_copy(at->context, 8 * n, from->indices, (void *)to->indices), GPUK_OK);
    assert_int_equal(gpuk_copy(at->context, 8 * n, from->out, to->out), GPUK_OK);
}

/* Each entry gets a new context, so that its capture has had no warm-up. */
static void check_replays(site *at, size_t side, size_t larger_side) {
    const operands captured = make_operands(at, side, 1);
    const operands later[] = {make_operands(at, side, 2), make_operands(at, side, 3)};
    const operands larger = make_operands(at, larger_side, 4);
    const gpuk_context_options options = {.backend = at->backend, .stream = at->stream, .asynchronous = 1};

    for (const catalogue_entry *entry = catalogue; entry->name; entry++) {
        gpuk_context *context = NULL;
        assert_int_equal(gpuk_context_create(&context, &options), GPUK_OK);
        capture_begin(at->stream);
        const gpuk_status status = entry->call(context, &captured);
        void *graph = capture_end(at->stream);
        expect_status(status, GPUK_OK, NULL, entry->name, 0);

        for (size_t replay = 0; replay < COUNT_OF(later); replay++) {
            copy_data(at, &later[replay], &captured);
            graph_replay(graph, at->stream);
            expect_same(site_fetch(at, captured.out), reference_output(at, entry, later[replay]), side * side, 8,
                        "%s, side %zu, replay %zu", entry->name, side, replay);
            /* Outgrowing and trimming the scratch memory must leave the graph its own. */
            expect_status(entry->call(context, &larger), GPUK_OK, NULL, entry->name, 0);
            assert_int_equal(gpuk_context_trim(context), GPUK_OK);
        }
        graph_destroy(graph);
        gpuk_context_destroy(context);
    }
    site_release(at);
}

static void replays_on_new_data_after_scratch_has_grown(site *at) {
    check_replays(at, 40, small_sizes_only() ? 64 : 1024);
    if (!small_sizes_only())
        check_replays(at, 640, 2048);
}

static void bad_data_waits_for_synchronize(site *at) {
    const uint64_t falling[] = {0, 3, 2, 4};
    const float host[4] = {0};
    float sum = -1;
    const gpuk_scan_options options = {.segments = {3, site_input(at, falling, 4, 8)}};
    void *array = site_copy(at, host, 4, sizeof *host);
    assert_int_equal(gpuk_scan(at->context, GPUK_F32, 4, array, array, &options), GPUK_OK);
    assert_int_equal(gpuk_reduce(at->context, GPUK_F32, 4, host, &sum, NULL), GPUK_OK);
    assert_true(sum == 0);
    expect_status(gpuk_synchronize(at->context), GPUK_ERROR_DATA, "offsets", __FILE__, __LINE__);
    assert_int_equal(gpuk_synchronize(at->context), GPUK_OK);
}

TEST_MAIN(GRAPH_ONLY(replays_on_new_data_after_scratch_has_grown), GRAPH_ONLY(bad_data_waits_for_synchronize))
