"""Runs in unix MicroPython 1.19.1, which has no raw REPL. Gives it one without raw-paste, and a folder as flash."""

import os
import sys

import ffi

folder = sys.argv[1]
line = open(0, "rb")  # noqa: SIM115
BANNER = "raw REPL; CTRL-B to exit\n>"


def run(code, names):
    traceback = ""
    try:
        exec(code, names)
    except Exception as error:
        traceback = type(error).__name__ + ": " + str(error) + "\n"
    sys.stdout.write("\x04" + traceback + "\x04>")


def serve():
    names = {"__name__": "__main__"}
    code = bytearray()
    while True:
        byte = line.read(1)
        if not byte or (byte == b"\x04" and not code):
            return  # the relay makes this a soft reset
        if byte == b"\x01":
            sys.stdout.write("R\x00>" if code == b"\x05A" else BANNER)
        elif byte == b"\x02":
            sys.stdout.write("\n>>> ")
        elif byte == b"\x04":
            sys.stdout.write("OK")
            run(bytes(code), names)
        if byte in b"\x01\x02\x03\x04":
            code = bytearray()
        else:
            code.extend(byte)


# The relay sends SIGINT for a Ctrl-C that lies unread, which must not end the process.
blocked_signals = bytearray(128)
ffi.open(None).func("i", "sigaddset", "pi")(blocked_signals, 2)
ffi.open(None).func("i", "sigprocmask", "ipp")(0, blocked_signals, None)
os.umount("/")
os.mount(os.VfsPosix(folder), "/")
sys.path[:] = ["/lib"]
sys.stdout.write("\0")  # tells the relay that the board is up
serve()
