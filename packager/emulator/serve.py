"""Offers an emulated board to other programs: on a pseudo-terminal or, where there are none, a loopback socket."""

import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from packager.device.port import Line

_WAKE_SECONDS = 0.1
_READ_BYTES = 1 << 16


class ServedLine(Line, Protocol):
    def waitables(self) -> list[int]:
        """Sockets that become readable when the board has something to say of its own accord."""


@dataclass(frozen=True)
class _Client:
    descriptor: int
    receive: Callable[[], bytes]
    send: Callable[[bytes], object]


def serve_line(line: ServedLine, announce: Callable[[str], object], stop: threading.Event | None = None) -> None:
    """Tells `announce` the port's name, and serves until `stop` is set or the user interrupts."""
    serve = serve_on_socket if sys.platform == "win32" else _serve_on_terminal
    serve(line, announce, stop or threading.Event())


def _serve_on_terminal(line: ServedLine, announce: Callable[[str], object], stop: threading.Event) -> None:
    import tty

    ours, theirs = os.openpty()  # keeping both open lets clients come and go
    try:
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        announce(os.ttyname(theirs))
        client = _Client(ours, receive=lambda: os.read(ours, _READ_BYTES), send=lambda data: os.write(ours, data))
        _relay(line, client, stop)
    finally:
        os.close(ours)
        os.close(theirs)


def serve_on_socket(line: ServedLine, announce: Callable[[str], object], stop: threading.Event) -> None:
    """One client at a time."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        announce(f"socket://127.0.0.1:{server.getsockname()[1]}")
        while not stop.is_set():
            someone_waits, _, _ = select.select([server], [], [], _WAKE_SECONDS)
            if someone_waits:
                connection, _ = server.accept()
                _serve_connection(line, connection, stop)


def _serve_connection(line: ServedLine, connection: socket.socket, stop: threading.Event) -> None:
    with connection, suppress(ConnectionResetError, ConnectionAbortedError, BrokenPipeError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client = _Client(connection.fileno(), receive=lambda: connection.recv(_READ_BYTES), send=connection.sendall)
        _relay(line, client, stop)


def _relay(line: ServedLine, client: _Client, stop: threading.Event) -> None:
    """Passes bytes both ways, until the client leaves."""
    while not stop.is_set():
        readable, _, _ = select.select([client.descriptor, *line.waitables()], [], [], _WAKE_SECONDS)
        if client.descriptor in readable:
            data = client.receive()
            if not data:
                return
            line.write(data)
        if waiting := line.in_waiting:
            with suppress(BlockingIOError):  # as on a wire, what nobody reads is lost
                client.send(line.read(waiting))
