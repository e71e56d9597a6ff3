# A user's project for the Pico SDK. EXPORT is the folder that mcupack wrote.
cmake_minimum_required(VERSION 3.13)
include(${PICO_SDK_PATH}/pico_sdk_init.cmake)
project(firmware C CXX ASM)
pico_sdk_init()

add_subdirectory(${EXPORT} model)
target_compile_options(net_image PRIVATE -Wall -Wextra -Werror)

add_executable(firmware main.c)
target_link_libraries(firmware pico_stdlib net_image)
pico_add_bin_output(firmware)
