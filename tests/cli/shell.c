#include "shell.h"

#include <fcntl.h>
#include <ftw.h>
#include <gpuk/gpuk.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SAMPLES
#define SAMPLES "tests/cli/samples" /* the build gives the whole path */
#endif

enum { COMMAND_BYTES = 2048, MAX_KEPT = 4096 };

static char folder[] = "/tmp/gpuk-test-XXXXXX";
static char outside_data[PATH_MAX];
static void *kept[MAX_KEPT];
static size_t kept_count;

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void *keep_until_exit(size_t count, size_t size) {
    require(kept_count < MAX_KEPT, "too many texts");
    kept[kept_count] = calloc(count, size);
    require(kept[kept_count] != NULL, "calloc");
    return kept[kept_count++];
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void clean_up(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    while (kept_count > 0)
        free(kept[--kept_count]);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

static void choose_backend(const char *backend) {
    setenv("GPUK_BACKEND", backend, 1);
    if (strcmp(backend, "cpu") == 0 || gpuk_device_count() > 0)
        return;
    printf("no GPU: %s\n", gpuk_last_error());
    exit(is_set("GPUK_REQUIRE_GPU") ? EXIT_FAILURE : SKIPPED);
}

void shell_start(int argc, char **argv) {
    char program[PATH_MAX];
    require(argc > 1 && realpath(argv[1], program), "the first argument must be the path of gpuk");
    choose_backend(argc > 2 ? argv[2] : "cpu");
    if (argc > 3)
        cmocka_set_test_filter(argv[3]);
    const char *data = getenv("GPUK_TEST_DATA");
    if (!data || !realpath(data, outside_data))
        outside_data[0] = '\0';
    require(mkdtemp(folder) && chdir(folder) == 0, folder);
    atexit(clean_up);
    require(mkdir("bin", 0700) == 0 && symlink(program, "bin/gpuk") == 0, "bin/gpuk");
    require(symlink(SAMPLES, "samples") == 0, "samples");
    require(!has_outside_data() || symlink(outside_data, "data") == 0, "data");
}

bool has_outside_data(void) {
    return outside_data[0] != '\0';
}

void skip_if_instrumented(void) {
    if (is_set("GPUK_TEST_SMALL"))
        skip();
}

static shell_result run_command(const char *command) {
    char script[COMMAND_BYTES + 128];
    snprintf(script, sizeof script, "PATH=%s/bin:$PATH; exec </dev/null >.out 2>.err; %s", folder, command);
    char shell[] = "/bin/sh";
    char flag[] = "-c";
    char *arguments[] = {shell, flag, script, NULL};
    pid_t child = 0;
    int status = 0;
    require(posix_spawn(&child, shell, NULL, NULL, arguments, environ) == 0 && waitpid(child, &status, 0) == child,
            shell);
    return (shell_result){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_text(".out"), read_text(".err")};
}

static shell_result expect_status(int status, const char *command) {
    shell_result result = run_command(command);
    if (result.status != status)
        fail_msg("%s\nended with %d instead of %d:\n%s", command, result.status, status, result.err);
    return result;
}

shell_result run(const char *format, ...) {
    char command[COMMAND_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    return run_command(command);
}

const char *succeed(const char *format, ...) {
    char command[COMMAND_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    return expect_status(0, command).out;
}

void assert_refused(const char *command, const char *cause) {
    shell_result result = expect_status(2, command);
    assert_string_equal(result.out, "");
    assert_contains(result.err, cause);
}

/* Whoever started the tests may have blocked or ignored signals, and a child would inherit that. */
static pid_t start_in_own_group(const char *command, int error_stream) {
    char script[COMMAND_BYTES + 128];
    snprintf(script, sizeof script, "PATH=%s/bin:$PATH; exec </dev/null >.out; exec env %s", folder, command);
    char shell[] = "/bin/sh";
    char flag[] = "-c";
    char *arguments[] = {shell, flag, script, NULL};
    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, error_stream, STDERR_FILENO);
    pid_t child = 0;
    require(posix_spawn(&child, shell, &actions, &attributes, arguments, environ) == 0, shell);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return child;
}

int run_until_signal(const char *command, const char *sign, int number) {
    enum { TICK_MICROSECONDS = 10000, TICKS_OF_PATIENCE = 6000 };
    int ends[2];
    require(pipe2(ends, O_CLOEXEC) == 0, "pipe");
    pid_t child = start_in_own_group(command, ends[1]);
    close(ends[1]);
    bool sent = false;
    int status = 0;
    for (int tick = 0; waitpid(child, &status, WNOHANG) == 0; tick++) {
        struct stat file;
        bool under_way = stat(sign, &file) == 0 && file.st_size > 0;
        usleep(TICK_MICROSECONDS);
        if (under_way && !sent) {
            close(ends[0]);
            sent = kill(-child, number) == 0;
        }
        if (tick == TICKS_OF_PATIENCE)
            kill(-child, SIGKILL);
    }
    if (!sent)
        close(ends[0]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void write_bytes(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen(path, "w");
    require(file && fwrite(bytes, 1, count, file) == count && fclose(file) == 0, path);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

const char *read_text(const char *path) {
    struct stat status;
    require(stat(path, &status) == 0, path);
    size_t size = (size_t)status.st_size;
    char *text = keep_until_exit(size + 1, 1);
    FILE *file = fopen(path, "r");
    require(file && fread(text, 1, size, file) == size && fclose(file) == 0, path);
    return text;
}

number_table parse_table(const char *text) {
    double *values = keep_until_exit(strlen(text) / 2 + 1, sizeof *values);
    number_table table = {.values = values};
    size_t count = 0;
    while (*text != '\0') {
        const char *line_end = strchrnul(text, '\n');
        table.rows += *text != '#';
        while (*text != '#' && text < line_end) {
            char *end = NULL;
            values[count++] = strtod(text, &end);
            require(end > text, text);
            text = end;
        }
        text = line_end + (*line_end == '\n');
    }
    table.cols = table.rows ? count / table.rows : 0;
    assert_int_equal(count, table.rows * table.cols);
    return table;
}

double at(number_table table, size_t row, size_t col) {
    assert_true(row < table.rows && col < table.cols);
    return table.values[row * table.cols + col];
}

double number_after(const char *text, const char *label) {
    assert_contains(text, label);
    const char *place = strstr(text, label);
    return place ? strtod(place + strlen(label), NULL) : NAN;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("'%s' is missing from:\n%.600s", part, text);
}

void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%.17g is not within %.3g of %.17g", value, tolerance, expected);
}

void assert_tables_near(number_table table, number_table expected, double tolerance) {
    assert_true(expected.rows > 0);
    assert_int_equal(table.rows, expected.rows);
    assert_int_equal(table.cols, expected.cols);
    for (size_t i = 0; i < table.rows * table.cols; i++)
        assert_near(table.values[i], expected.values[i], tolerance);
}
