#include "host/vector_operator.h"

/* Bit patterns of one width. */
typedef struct word_format {
    gpuk_type unsigned_type;
    uint64_t top_bit, float_one, float_fraction;
} word_format;

static const word_format NARROW = {GPUK_U32, 0x80000000U, 0x3f800000U, 0x007fffffU};
static const word_format WIDE = {GPUK_U64, 0x8000000000000000U, 0x3ff0000000000000U, 0x000fffffffffffffU};

static bool is_real(gpuk_type type) {
    return type == GPUK_F32 || type == GPUK_F64;
}

static void make_pick(vector_operator *made, const word_format *format, gpuk_type type, gpuk_op op) {
    ranking *rank = &made->ranking;
    const uint64_t low_bits = format->top_bit - 1;
    if (type != format->unsigned_type)
        rank->flip = format->top_bit;
    if (op == GPUK_OP_MIN)
        rank->flip ^= format->top_bit | low_bits;
    if (is_real(type)) {
        rank->negative_flip = low_bits;
        rank->bias = format->float_fraction; /* the number of NaNs of one sign */
    }
    const uint64_t of_rank_zero = rank->bias ^ rank->flip;
    made->identity = made->neutral = of_rank_zero ^ (of_rank_zero & format->top_bit ? rank->negative_flip : 0);
    made->arithmetic = PICK;
    made->type = format->unsigned_type;
}

vector_operator require_operator(api_call *call, gpuk_type type, gpuk_op op) {
    const size_t size = require_type(call, type, NUMBER_TYPES);
    const word_format *format = size == sizeof(uint64_t) ? &WIDE : &NARROW;
    vector_operator made = {.type = is_real(type) ? type : format->unsigned_type, .element_bytes = size};
    switch (op) {
    case GPUK_OP_ADD:
        made.arithmetic = ADD;
        made.neutral = is_real(type) ? format->top_bit : 0;
        break;
    case GPUK_OP_MUL:
        made.arithmetic = MULTIPLY;
        made.identity = made.neutral = is_real(type) ? format->float_one : 1;
        break;
    case GPUK_OP_MIN:
    case GPUK_OP_MAX:
        make_pick(&made, format, type, op);
        break;
    case GPUK_OP_SUB:
        made.arithmetic = SUBTRACT;
        break;
    case GPUK_OP_DIV:
        made.arithmetic = DIVIDE;
        require_support(call, is_real(type), "op is GPUK_OP_DIV on integers; it serves F32 and F64");
        break;
    default:
        require(call, false, "op is %d; it must be a gpuk_op, from GPUK_OP_ADD to GPUK_OP_DIV", (int)op);
    }
    return made;
}

vector_operator require_associative_operator(api_call *call, gpuk_type type, gpuk_op op) {
    require(call, op != GPUK_OP_SUB && op != GPUK_OP_DIV,
            "op is %s, which serves gpuk_map only; it must be ADD, MUL, MIN or MAX",
            op == GPUK_OP_SUB ? "GPUK_OP_SUB" : "GPUK_OP_DIV");
    return require_operator(call, type, op);
}
