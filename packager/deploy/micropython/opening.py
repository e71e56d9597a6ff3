"""Takes over a port on which MicroPython answers."""

from dataclasses import replace

from packager.deploy.micropython.emulated_link import EmulatedLink
from packager.deploy.micropython.link import MicroPythonLink
from packager.deploy.micropython.probe import identify
from packager.deploy.micropython.remote import Remote
from packager.deploy.micropython.repl import RawRepl
from packager.device.port import Port

# emulated_board.py leaves this module on a board that it made, so that one is known on any port.
_EMULATION_FACTS = "getattr(__import__('sys').modules.get('_emulated'),'facts',None)"


def open_link(port: Port, romfs: bool = False) -> MicroPythonLink:
    """Interrupts the board's program and resets it. `romfs` lets `target` count on a ROMFS with the owner's files."""
    remote = Remote(RawRepl(port))
    remote.repl.reach_prompt()
    remote.restart()
    return remote.despite_restarts(lambda: _link_for(remote, romfs))


def _link_for(remote: Remote, romfs: bool) -> MicroPythonLink:
    firmware = identify(remote)
    if firmware.refusal():
        return MicroPythonLink(remote, firmware, romfs)
    largest_block = remote.call_on_clean_heap("largest_block")
    if facts := remote.evaluate(_EMULATION_FACTS):
        target_name, target_arch, heap_bytes = facts
        return EmulatedLink(remote, replace(firmware, heap_bytes=heap_bytes), romfs, target_name, target_arch)
    return MicroPythonLink(remote, replace(firmware, heap_bytes=largest_block), romfs)
