/* Stands in for libFuzzer under any compiler: runs a target once on each file that it is given. */
#include "fuzz.h"

#include <stdio.h>

int main(int argc, char **argv) {
    static uint8_t bytes[1 << 16];
    require(argc > 1, "there are inputs");
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        if (!file) {
            perror(argv[i]);
            return 1;
        }
        size_t count = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        puts(argv[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(bytes, count);
    }
    return 0;
}
