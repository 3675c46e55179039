/* Runs the command as a user would: from a shell, in a scratch folder. Each test program takes the path of gpuk, and
 * optionally the back end and a pattern for its cases. The folder samples/, beside this file, appears in the scratch
 * folder. */
#ifndef TESTS_CLI_SHELL_H
#define TESTS_CLI_SHELL_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { SKIPPED = 77 };

/* Exits with 77 if the back end has no GPU, or with a failure under GPUK_REQUIRE_GPU=1. */
void shell_start(int argc, char **argv);
/* If GPUK_TEST_DATA names a folder, it appears in the scratch folder as `data`. */
bool has_outside_data(void);
/* For long runs: skips the case under GPUK_TEST_SMALL=1, which compute-sanitizer runs set. */
void skip_if_instrumented(void);

/* Texts and tables last until the program ends. */
typedef struct shell_result {
    int status;
    const char *out, *err;
} shell_result;

PRINTF_LIKE shell_result run(const char *format, ...);
/* Asserts exit status 0, and returns standard output. */
PRINTF_LIKE const char *succeed(const char *format, ...);
/* Asserts exit status 2, no output, and a message that contains `cause`. */
void assert_refused(const char *command, const char *cause);

/* Starts one program, waits until `sign` is a file with something in it, and sends a signal, as a terminal would: to
 * the whole process group, and with the reader of standard error gone, as `tee` is after Ctrl-C. Returns the exit
 * status, or -1 if the program had to be killed. */
int run_until_signal(const char *command, const char *sign, int number);

void write_bytes(const char *path, const void *bytes, size_t count);
void write_text(const char *path, const char *text);
const char *read_text(const char *path);

/* The numbers of a text, without its # comments. */
typedef struct number_table {
    size_t rows, cols;
    const double *values;
} number_table;

number_table parse_table(const char *text);
double at(number_table table, size_t row, size_t col);
/* The number that follows `label` in a text. */
double number_after(const char *text, const char *label);

void assert_contains(const char *text, const char *part);
void assert_near(double value, double expected, double tolerance);
void assert_tables_near(number_table table, number_table expected, double tolerance);

#endif
