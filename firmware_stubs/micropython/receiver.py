"""The board's half of the checked line. packager/deploy/micropython/channel.py has the other, and the format.

The host sends it after each reset, with `repl` as the prompt's globals. All that the host does later happens in this
module's own globals, apart from those of boot.py.
"""

import binascii
import gc
import hashlib
import struct

import micropython

last_number = None
request = None  # as much as has come; None once it has been carried out
reply = None
data = None  # that which came with the expression


def checksum(content):
    return hashlib.sha256(content).digest()[:6]


def define():
    global data
    gc.collect()  # so that the function does not land in the middle of the heap, and split it
    exec(data, globals())
    data = None


def take(text):
    global last_number, request, reply, data
    micropython.kbd_intr(-1)  # until the next prompt, so that nothing is left half done
    frame = memoryview(binascii.a2b_base64(text))
    check = checksum(frame[6:])
    if check != frame[:6]:
        return
    number, start, size, expression_size = struct.unpack_from("<4H", frame, 6)
    if number != last_number:
        last_number = number
        request = b""
        reply = b"+"
    if request is not None:
        request = request[:start] + frame[14:]
        if len(request) == size:
            expression = request[:expression_size]
            data = request[expression_size:]
            request = None
            try:
                value = eval(expression, globals())
                reply = b"b" + value if type(value) is bytes else b"=" + repr(value).encode()
            except Exception as error:
                reply = ("!" + type(error).__name__ + ": " + str(error)).encode()
            data = None
    print("<" + binascii.b2a_base64(checksum(check + reply) + reply)[:-1].decode() + ">")


repl["_mpk"] = take  # noqa: F821
