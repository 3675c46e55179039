# Every target of the project links gpuk_warnings privately.
add_library(gpuk_warnings INTERFACE)
target_compile_options(gpuk_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wno-sign-conversion;-Wvla>"
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-Wformat=2>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(GPUK_WERROR)
    target_compile_options(gpuk_warnings INTERFACE
        "$<$<COMPILE_LANGUAGE:C>:-Werror>"
        "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Werror>")
endif()
