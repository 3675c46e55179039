#ifndef GPUK_HOST_VECTOR_OPERATOR_H
#define GPUK_HOST_VECTOR_OPERATOR_H

#include "host/call.h"
#include "kernels/vector_operator.h"

/* Checks the type and the op. After a refusal the result is harmless to compute sizes with. */
vector_operator require_operator(api_call *call, gpuk_type type, gpuk_op op);
vector_operator require_associative_operator(api_call *call, gpuk_type type, gpuk_op op);

#endif
