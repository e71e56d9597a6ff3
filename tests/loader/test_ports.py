"""Opening serial ports, and finding out what is at the other end."""

import os
from types import SimpleNamespace

import pytest
import serial
import serial.tools.list_ports
from serial.tools.list_ports_common import ListPortInfo

from packager.deploy.connect import connect
from packager.deploy.emulation import start_emulator
from packager.deploy.loader.frames import HELLO
from packager.deploy.micropython.link import MicroPythonLink
from packager.device.attached import attached_ports
from packager.device.port import Port, open_port
from packager.errors import DeviceError, InputError
from packager.target.catalog import load_target
from tests.loader.host_board import Cable, HostBoard
from tests.support.outside import require_program


@pytest.fixture
def terminal():
    ours, theirs = os.openpty()
    yield os.ttyname(theirs)
    os.close(ours)
    os.close(theirs)


def test_reads_time_out_and_the_trace_shows_both_directions():
    lines = []
    with open_port("loop://", trace=lines.append) as port:
        port.write(b"one\ntwo")
        assert [port.read_until(b"\n", 1), port.read(9, 0.02), port.read_some(0.02)] == [b"one\n", b"two", b""]
    assert port.bytes_sent == 7
    assert [(line[:10], line.split()[-1]) for line in lines] == [
        ("> 6f 6e 65", "one.two"),
        ("< 6f 6e 65", "one."),
        ("< 74 77 6f", "two"),
    ]


def test_each_failure_to_open_has_its_own_message(terminal, tmp_path, monkeypatch):
    with open_port(terminal, dtr=False, rts=False), pytest.raises(DeviceError, match="in use by another program"):
        open_port(terminal)
    with pytest.raises(DeviceError, match="There is no serial port"):
        open_port(str(tmp_path / "ttyACM9"))
    with pytest.raises(InputError, match="bootloader"):
        open_port(terminal, 1200)
    with pytest.raises(InputError, match="nonsense"):
        open_port("nonsense://")

    def deny(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="No permission"):
        patch.setattr(os, "open", deny)
        open_port(terminal)


def test_a_pulled_cable_is_a_device_error():
    ours, theirs = os.openpty()
    with open_port(os.ttyname(theirs)) as port:
        os.close(theirs)
        os.close(ours)
        with pytest.raises(DeviceError, match="Lost the connection"):
            port.read(1, 1)


@pytest.mark.parametrize(("dtr", "rts"), [(None, None), (False, False), (True, False)])
def test_the_lines_never_pass_through_the_state_that_resets_an_esp32(dtr, rts, monkeypatch):
    states = []

    class Recorder(SimpleNamespace):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            states.append((self.dtr, self.rts))

    line = Recorder(dtr=True, rts=True, open=lambda: None)
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: line)
    open_port("board", dtr=dtr, rts=rts)
    assert (line.dtr, line.rts) == (dtr is not False, rts is not False)
    assert (False, True) not in states


def test_the_greeting_is_a_printable_comment():
    text = HELLO.encode().strip(b"\0").decode("ascii")
    assert text.startswith("#")
    assert text.isprintable()


@pytest.mark.parametrize(("said", "message"), [(b"", "Nothing answers"), (b"temp=21\r\n", "temp=21.*neither")])
def test_silence_and_strangers_have_their_own_messages(said, message):
    with pytest.raises(DeviceError, match=message):
        connect(Port(Cable(HostBoard(), lambda data: b"", lambda data: said), "a port"))


def test_a_loader_that_is_still_starting_is_found():
    writes = iter(range(1000))
    cable = Cable(HostBoard(), lambda data: data if next(writes) > 7 else b"", lambda data: b"starting\r\n" + data)
    assert connect(Port(cable, "a port")).info().target_name == "generic-m4"


@pytest.mark.slow
@pytest.mark.parametrize("typed", [b"", b"\x01", b"while True: pass\r\r\r\r", b"half = (1,\r"])
def test_micropython_is_found_whatever_it_is_doing(typed):
    require_program("micropython")
    with start_emulator(load_target("pico-micropython")) as emulator, emulator.open_port() as port:
        port.write(b"\r")
        port.read_until(b">>> ", 10)
        port.write(typed)
        port.drain(0.1)
        link = connect(port)
        assert isinstance(link, MicroPythonLink)
        assert link.info().target_name == "pico-micropython"


def test_attached_boards_are_named_as_far_as_their_ids_allow(monkeypatch):
    def found(name, vendor=None, product=None):
        port = ListPortInfo(name, skip_link_detection=True)
        port.vid = vendor
        port.pid = product
        return port

    ports = [found("COM1"), found("COM10", 0x1366, 0x1015), found("COM9", 0x0D28, 0x0204), found("COM11", 1, 2)]
    monkeypatch.setattr(serial.tools.list_ports, "comports", lambda: ports)
    microbit, jlink, unknown, plain = attached_ports()
    assert {"microbit-v1", "microbit-v2"} <= set(microbit.targets)
    assert jlink.targets == ("nrf52840-dk",), "its MicroPython answers on the chip's own USB"
    assert (unknown.usb_id, unknown.targets, plain.usb_id) == ("0001:0002", (), None)
