#!/usr/bin/env bash
# Unpacks the Pico SDK, and builds MicroPython for the Pico, from Debian's packages. What is there already is kept.
#
#     tools/pico/install.sh FOLDER
#
# The tests find both through MCUPACK_PICO=FOLDER. It needs apt, CMake, arm-none-eabi-gcc with libstdc++, and mpy-cross.
set -euo pipefail
mkdir -p "$1"
cd "$1"
folder=$PWD

# Only Debian 13 and later have these packages. An apt state of our own leaves the machine's sources alone.
download() {
    local mirror
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -1)
    mkdir -p apt/lists/partial apt/parts
    for kind in deb deb-src; do
        echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main"
    done >apt/sources.list
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/apt/sources.list" -o "Dir::Etc::SourceParts=$folder/apt/parts"
        -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt" -o Acquire::Languages=none
        -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    (cd apt && "${apt[@]}" download pico-sdk-source tinyusb-source && "${apt[@]}" source --download-only micropython)
}

unpack() {
    for package in apt/*.deb; do
        dpkg-deb --extract "$package" debian
    done
    mkdir -p micropython
    tar -xf apt/micropython_*.orig.tar.* -C micropython --strip-components 1
}

# The stock board, less what Debian's source leaves out: mbedtls, and the drivers of micropython-lib.
build_micropython() {
    local port=micropython/ports/rp2
    sed -i -e '/MICROPY_SSL_MBEDTLS ON/d' -e '/mbedtls_port\.c/d' -e '/micropy_lib_mbedtls/d' "$port/CMakeLists.txt"
    sed -i -E '/MICROPY_(SSL_MBEDTLS|PY_HASHLIB_SHA1|PY_CRYPTOLIB) +\(1\)/s/\(1\)/(0)/' "$port/mpconfigport.h"
    sed -i '/^require/d' "$port/boards/manifest.py"
    touch micropython/lib/micropython-lib/README.md # by which the build knows that library
    rm -rf micropython/lib/tinyusb
    ln -s "$folder/debian/usr/src/tinyusb" micropython/lib/tinyusb
    MICROPY_MPYCROSS=$(command -v mpy-cross)
    export MICROPY_MPYCROSS
    cmake -S "$port" -B build -DPICO_SDK_PATH_OVERRIDE="$folder/debian/usr/src/pico-sdk" -DPICO_NO_PICOTOOL=1
    cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
    cp build/firmware.bin micropython.bin
}

if [ ! -f micropython.bin ]; then
    [ -d micropython ] || { download; unpack; }
    build_micropython >build.log 2>&1 || { tail -40 build.log; exit 1; }
fi
