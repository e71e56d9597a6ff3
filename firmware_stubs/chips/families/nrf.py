"""The UART, the timer and the flash controller (NVMC) that the nRF51 and the nRF52 share."""

from packager.emulator.board.flash import Misuse
from packager.emulator.board.peripherals import Peripherals, timer_ticks
from packager.emulator.board.wire import BYTE_SECONDS

CLOCK_HFCLKSTART = 0x40000000

GPIO_OUTSET = 0x50000508
GPIO_PIN_CNF = 0x50000700  # the first of 32
PIN_DISCONNECTED = 2

UART_STARTRX = 0x40002000
UART_STARTTX = 0x40002008
UART_RXDRDY = 0x40002108
UART_TXDRDY = 0x4000211C
UART_ERRORSRC = 0x40002480
UART_ENABLE = 0x40002500
UART_PSELTXD = 0x4000250C
UART_PSELRXD = 0x40002514
UART_RXD = 0x40002518
UART_TXD = 0x4000251C
UART_BAUDRATE = 0x40002524
UART_ENABLED = 4
BAUDRATE_115200 = 0x01D7E000
ERROR_OVERRUN = 1
NO_PIN = 0xFFFFFFFF
RECEIVER_DEPTH = 6

TIMER_START = 0x40008000
TIMER_CAPTURE = 0x40008040
TIMER_BITMODE = 0x40008508
TIMER_PRESCALER = 0x40008510
TIMER_CC = 0x40008540
TIMER_BITS = (16, 8, 24, 32)  # by BITMODE
TIMER_CLOCK_HZ = 16e6

NVMC_READY = 0x4001E400
NVMC_CONFIG = 0x4001E504
NVMC_ERASEPAGE = 0x4001E508
WRITE_MODE = 1
ERASE_MODE = 2


class NrfPeripherals(Peripherals):
    # Each chip states these.
    tx_pin: int
    rx_pin: int
    erase_seconds: float
    word_seconds: float

    def connect(self) -> None:
        self._flash_is_busy = False
        self._byte_is_in_rxd = False
        self._working_uart = {
            CLOCK_HFCLKSTART: 1,
            UART_ENABLE: UART_ENABLED,
            UART_BAUDRATE: BAUDRATE_115200,
            UART_PSELTXD: self.tx_pin,
            UART_PSELRXD: self.rx_pin,
            UART_STARTRX: 1,
            UART_STARTTX: 1,
        }
        self.values |= dict.fromkeys((CLOCK_HFCLKSTART, GPIO_OUTSET, NVMC_CONFIG), 0)
        self.values |= dict.fromkeys(range(GPIO_PIN_CNF, GPIO_PIN_CNF + 4 * 32, 4), PIN_DISCONNECTED)
        self.values |= dict.fromkeys((UART_STARTRX, UART_STARTTX, UART_RXDRDY, UART_TXDRDY, UART_ERRORSRC), 0)
        self.values |= {UART_ENABLE: 0, UART_PSELTXD: NO_PIN, UART_PSELRXD: NO_PIN, UART_BAUDRATE: 0x04000000}
        self.values |= {TIMER_START: 0, TIMER_BITMODE: 0, TIMER_CC: 0, TIMER_PRESCALER: 4}
        self.readers |= {UART_RXDRDY: self._byte_event, UART_RXD: self._receive, NVMC_READY: self._flash_ready}
        self.writers |= {UART_TXD: self._transmit, TIMER_CAPTURE: self._capture, NVMC_ERASEPAGE: self._erase}

    def store(self, address: int, data: bytes) -> None:
        self._begin_flash_operation(WRITE_MODE, self.word_seconds)
        self.flash.program(address, data)

    def _check_uart(self) -> None:
        if not self._working_uart.items() <= self.values.items():
            raise Misuse("used the UART without the crystal, the board's pins and 115200 baud")

    def _byte_event(self) -> int:
        """It is raised once for each byte that reaches RXD, and stays until the firmware clears it."""
        self._check_uart()
        if self.wire.poll() and not self._byte_is_in_rxd:
            self._byte_is_in_rxd = True
            self.values[UART_RXDRDY] = 1
        return self.values[UART_RXDRDY]

    def _receive(self) -> int:
        if not self._byte_is_in_rxd:
            raise Misuse("read RXD with no byte in it")
        self._byte_is_in_rxd = False
        byte = self.wire.take(1)[0]
        self._byte_event()  # the next byte moves up at once
        return byte

    def _transmit(self, byte: int) -> None:
        self._check_uart()
        self.wire.outgoing.append(byte & 0xFF)
        self._stall(BYTE_SECONDS)
        self.values[UART_TXDRDY] = 1

    def _capture(self, _: int) -> None:
        if self.values[TIMER_START]:
            ticks = timer_ticks(TIMER_CLOCK_HZ / 2 ** self.values[TIMER_PRESCALER])
            self.values[TIMER_CC] = ticks % 2 ** TIMER_BITS[self.values[TIMER_BITMODE]]

    def _flash_ready(self) -> int:
        """An operation ends once the firmware has seen it under way, so drivers that do not wait are caught."""
        was_busy = self._flash_is_busy
        self._flash_is_busy = False
        return 0 if was_busy else 1

    def _erase(self, address: int) -> None:
        self._begin_flash_operation(ERASE_MODE, self.erase_seconds)
        self.flash.erase(address)

    def _begin_flash_operation(self, mode: int, seconds: float) -> None:
        if self.values[NVMC_CONFIG] != mode or self._flash_is_busy:
            raise Misuse("changed flash while the NVMC was busy or in another mode")
        self._flash_is_busy = True
        self._stall(seconds)

    def _stall(self, seconds: float) -> None:
        if self.wire.stall(seconds, RECEIVER_DEPTH):
            self.values[UART_ERRORSRC] |= ERROR_OVERRUN
