#include <stdio.h>

#include "host/call.h"

bool require(api_call *call, bool holds, const char *format, ...) {
    if (!holds && call_ok(call)) {
        va_list values;
        va_start(values, format);
        call->status = fail_with_list(GPUK_ERROR_ARGUMENT, format, values);
        va_end(values);
    }
    return call_ok(call);
}

bool require_support(api_call *call, bool holds, const char *format, ...) {
    if (!holds && call_ok(call)) {
        va_list values;
        va_start(values, format);
        call->status = fail_with_list(GPUK_ERROR_UNSUPPORTED, format, values);
        va_end(values);
    }
    return call_ok(call);
}

size_t require_type(api_call *call, gpuk_type type, unsigned served) {
    const size_t size = gpuk_type_size(type);
    if (size > 0 && (served & TYPE_BIT(type)))
        return size;

    static const char *const names[] = {"", "F32", "F64", "I32", "I64", "U32", "U64", "F16", "BF16"};
    char accepted[64] = "";
    size_t length = 0;
    for (unsigned known = GPUK_F32; known <= GPUK_BF16; known++)
        if (served & TYPE_BIT(known))
            length += (size_t)snprintf(accepted + length, sizeof accepted - length, " %s", names[known]);
    if (require(call, size > 0, "type is %d, which is no gpuk_type; it may be one of:%s", (int)type, accepted))
        require_support(call, false, "type is %s; it may be one of:%s", names[size ? type : 0], accepted);
    return 1;
}

size_t require_product(api_call *call, const char *what, size_t a, size_t b) {
    size_t product = 0;
    const bool fits = !__builtin_mul_overflow(a, b, &product) && product <= PTRDIFF_MAX;
    require(call, fits, "the size of %s, %zu x %zu, overflows; it may be at most %td", what, a, b, PTRDIFF_MAX);
    return fits ? product : 0;
}

bool require_zero_words(api_call *call, const uint32_t *reserved, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reserved[i] != 0)
            require_support(call, false, "reserved[%zu] is %u; libgpuk %s knows no such option, so it must be 0", i,
                            reserved[i], gpuk_version());
    return call_ok(call);
}
