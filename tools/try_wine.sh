#!/usr/bin/env bash
# Installs the package on Python for Windows, and runs its commands under Wine.
#
#     tools/try_wine.sh FOLDER
#
# It needs Debian's `wine`, micromamba and pip, and keeps what it installs in FOLDER. pyserial can neither list nor open
# COM ports under Wine, so the one board that is reached by a port is served on a socket.
set -euo pipefail
mkdir -p "$1"
folder=$(realpath "$1")
root=$(realpath "$(dirname "$0")/..")

install_for_windows() {
    python3 -m pip install -q --target "$folder/packages" --platform win_amd64 --python-version 3.11 \
        --only-binary :all: --no-compile --no-warn-conflicts --upgrade "$@"
}

install() {
    [ -d "$folder/python" ] || micromamba create -q -y -p "$folder/python" -c conda-forge --platform win-64 python=3.11
    rm -rf "$folder/wheel"
    python3 -m pip wheel -q --no-deps -w "$folder/wheel" "$root"
    if [ -d "$folder/packages" ]; then
        install_for_windows --no-deps "$folder"/wheel/*.whl
    else
        # pip reads a requirement's conditions for the machine that it runs on, so it misses what click needs on Windows.
        install_for_windows "$folder"/wheel/*.whl colorama pytest
    fi
}

windows_python() {
    : | wine "$folder/python/python.exe" "$@" 2>&1 | cat # Python under Wine wants pipes
}

mcupack() {
    echo "== mcupack $*"
    windows_python -m packager "$@"
}

install
export WINEPREFIX="$folder/wine" WINEDEBUG=-all
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=" # Microsoft's C library, and no offer to download Mono or Gecko
export WINEPATH="Z:$folder/python;Z:$folder/python/Library/bin"
export PYTHONPATH="Z:$folder/packages"
export LC_ALL=C.UTF-8                  # how Wine reads the names of files
trap 'wineserver --kill || true' EXIT # the server of this prefix only

# The name has a space, and letters that the code page of a Western Windows lacks.
work="$folder/модели 1"
rm -rf "$work"
cp -r "$root/examples" "$work"
cd "$work"
target=nucleo-f411re

mcupack inspect 'shapes\shapes.keras'
mcupack quantize 'shapes\shapes.keras' --calibration 'shapes\calibration.npy' --test 'shapes\test.npz' -o int8.tflite
mcupack check int8.tflite --target "$target"
mcupack pack int8.tflite --target "$target" -o "Z:$work/int8.hex"
mcupack pack int8.tflite --target "$target-micropython" -o int8.zip
mcupack export int8.tflite --target "$target" --layout arduino -o library
mcupack export int8.tflite --target "$target" --with-loader -o library
mcupack firmware --target "$target" -o loader.hex
mcupack profile int8.tflite --target "$target" --port emu

mcupack emulate --target "$target" >served.txt &
until port=$(grep -o 'socket://[0-9.:]*' served.txt); do
    kill -0 $! # it has not failed
    sleep 1
done
mcupack flash int8.tflite --labels 'shapes\labels.txt' --port "$port"
mcupack validate int8.tflite --input 'shapes\test.npz' --min-accuracy 0.9 --port "$port"
mcupack board info --port "$port"

cd forest
windows_python -m pytest -q
echo "All passed."
