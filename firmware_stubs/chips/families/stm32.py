"""The clocks, USART2, TIM2 and the flash controller, as far as the STM32F4 and the STM32L4 share them."""

from abc import abstractmethod
from dataclasses import dataclass

from packager.device.port import DEFAULT_BAUD
from packager.emulator.board.flash import Misuse
from packager.emulator.board.peripherals import Peripherals, timer_ticks
from packager.emulator.board.wire import BYTE_SECONDS
from packager.toolchain.bits import bit_field

HSI_HZ = 16_000_000
PLLON = 1 << 24
PLLRDY = 1 << 25
GPIOAEN = 1 << 0
TIM2EN = 1 << 0
USART2EN = 1 << 17

# Offsets in a GPIO port, and what their fields for pins 2 and 3 hold when those belong to USART2.
MODER = 0x00
PUPDR = 0x0C
AFRL = 0x20
BOTH_ALTERNATE = 0b1010
BOTH_FUNCTION_7 = 0x77

TIM2_CR1 = 0x40000000
TIM2_EGR = 0x40000014
TIM2_CNT = 0x40000024
TIM2_PSC = 0x40000028
TIM_CEN = 1 << 0

USART_RE_TE = 0b11 << 2
USART_ORE = 1 << 3
USART_RXNE = 1 << 5
USART_TXE = 1 << 7
BAUD_TOLERANCE = 0.02

FLASH_KEYS = (0x45670123, 0xCDEF89AB)
SR_BSY = 1 << 16
CR_PG = 1 << 0
CR_ERASE = 1 << 1
CR_MASS_ERASE = 1 << 2
CR_STRT = 1 << 16
CR_LOCK = 1 << 31


@dataclass(frozen=True, kw_only=True)
class Stm32Addresses:
    """Where one series has the registers that work alike in all."""

    rcc_cr: int
    gpio_clocks: int
    apb1_clocks: int
    gpioa: int
    usart_status: int
    usart_receive: int
    usart_transmit: int
    usart_brr: int
    usart_cr1: int
    flash_acr: int
    flash_keyr: int
    flash_sr: int
    flash_cr: int


class Stm32Peripherals(Peripherals):
    # Each series states these.
    at: Stm32Addresses
    ready_bits: dict[int, int]  # in RCC_CR, by the bit that turns each oscillator on
    usart_enable: int  # in USART_CR1
    flash_width: int  # the bits of FLASH_CR that choose how much is programmed at once
    unit_seconds: float
    hertz_per_wait_state: int

    @abstractmethod
    def core_hz(self) -> int:
        """TIM2 counts at this rate too."""

    @abstractmethod
    def apb1_hz(self) -> int: ...

    @abstractmethod
    def erase_selected(self, control: int) -> float:
        """Erases what this value of FLASH_CR selects, and returns the seconds that it takes."""

    def connect(self) -> None:
        at = self.at
        self.overrun = False
        self._uart_is_checked = False
        self._prescaler = 0
        self._flash_is_busy = False
        self._keys_given = 0
        self._unit = b""  # the words so far of the unit that is being programmed
        self._unit_address = 0
        self.values |= dict.fromkeys((TIM2_CR1, TIM2_PSC, at.gpio_clocks, at.apb1_clocks, at.flash_acr), 0)
        self.values |= dict.fromkeys((at.usart_brr, at.usart_cr1, at.gpioa + PUPDR, at.gpioa + AFRL), 0)
        self.values[at.flash_cr] = CR_LOCK
        self.readers |= {
            at.rcc_cr: self._oscillators,
            at.usart_status: self._usart_status,
            at.usart_receive: self._receive,
            at.flash_sr: self._flash_status,
            TIM2_CNT: self._count,
        }
        self.writers |= {
            at.usart_transmit: self._transmit,
            at.flash_keyr: self._unlock,
            at.flash_sr: lambda cleared_errors: None,
            at.flash_cr: self._control,
            TIM2_EGR: self._load_prescaler,
        }

    def has_bits(self, address: int, bits: int) -> bool:
        return self.values[address] & bits == bits

    def stall(self, seconds: float) -> None:
        if self.wire.stall(seconds, depth=1):
            self.overrun = True

    def store(self, address: int, data: bytes) -> None:
        self._require_mode(CR_PG)
        if not self._unit:
            self._unit_address = address
        if len(data) != 4 or address != self._unit_address + len(self._unit):
            raise Misuse(f"stored to flash at {address:#010x} other than in consecutive words")
        self._unit += data
        if len(self._unit) >= self.memory.flash.program_unit:
            self.flash.program(self._unit_address, self._unit)
            self._unit = b""
            self._flash_is_busy = True
            self.stall(self.unit_seconds)

    def _oscillators(self) -> int:
        """Each is ready as soon as it is on."""
        value = self.values[self.at.rcc_cr]
        for on, ready in self.ready_bits.items():
            if value & on:
                value |= ready
        return value

    def _check_uart(self) -> None:
        at = self.at
        wait_states = bit_field(self.values[at.flash_acr], 2, 0)
        if self.core_hz() > (1 + wait_states) * self.hertz_per_wait_state:
            raise Misuse(f"ran at {self.core_hz()} Hz with too few wait states")
        has_clocks = self.has_bits(at.gpio_clocks, GPIOAEN) and self.has_bits(at.apb1_clocks, USART2EN)
        has_pins = (
            bit_field(self.values[at.gpioa + MODER], 7, 4) == BOTH_ALTERNATE
            and bit_field(self.values[at.gpioa + AFRL], 15, 8) == BOTH_FUNCTION_7
        )
        is_enabled = self.has_bits(at.usart_cr1, self.usart_enable | USART_RE_TE)
        if not (has_clocks and has_pins and is_enabled):
            raise Misuse("used USART2 without its clocks, its pins and its enable bits")
        right_divider = self.apb1_hz() / DEFAULT_BAUD
        if abs(self.values[at.usart_brr] / right_divider - 1) > BAUD_TOLERANCE:
            raise Misuse(f"set USART2 to another rate than {DEFAULT_BAUD} baud")

    def _usart_status(self) -> int:
        if not self._uart_is_checked:  # only once, because the firmware polls this for every byte
            self._check_uart()
            self._uart_is_checked = True
        status = USART_TXE
        if self.wire.poll():
            status |= USART_RXNE
        if self.overrun:
            status |= USART_ORE
        return status

    def _receive(self) -> int:
        if not self.wire.incoming:
            raise Misuse("read USART2 with no byte in it")
        self.overrun = False
        return self.wire.take(1)[0]

    def _transmit(self, byte: int) -> None:
        self.wire.outgoing.append(byte & 0xFF)
        self.stall(BYTE_SECONDS)

    def _load_prescaler(self, _: int) -> None:
        self._prescaler = self.values[TIM2_PSC]

    def _count(self) -> int:
        if self.has_bits(self.at.apb1_clocks, TIM2EN) and self.has_bits(TIM2_CR1, TIM_CEN):
            return timer_ticks(self.core_hz() / (self._prescaler + 1))
        return 0

    def _unlock(self, key: int) -> None:
        if key != FLASH_KEYS[self._keys_given] or not self.has_bits(self.at.flash_cr, CR_LOCK):
            raise Misuse("gave the flash controller a wrong or needless key")
        self._keys_given += 1
        if self._keys_given == len(FLASH_KEYS):
            self._keys_given = 0
            self.values[self.at.flash_cr] &= ~CR_LOCK

    def _flash_status(self) -> int:
        """An operation ends once the firmware has seen it under way, so drivers that do not wait are caught."""
        was_busy = self._flash_is_busy
        self._flash_is_busy = False
        return SR_BSY if was_busy else 0

    def _control(self, value: int) -> None:
        if self.has_bits(self.at.flash_cr, CR_LOCK) or self._flash_is_busy or self._unit:
            raise Misuse("wrote FLASH_CR while the controller was locked or busy")
        self.values[self.at.flash_cr] = value & ~CR_STRT
        if value & CR_STRT:
            self._require_mode(CR_ERASE)
            self._flash_is_busy = True
            self.stall(self.erase_selected(value))

    def _require_mode(self, wanted: int) -> None:
        mode = self.values[self.at.flash_cr] & (CR_LOCK | CR_PG | CR_ERASE | CR_MASS_ERASE)
        if mode != wanted or not self.has_bits(self.at.flash_cr, self.flash_width) or self._flash_is_busy:
            raise Misuse("changed flash while the controller was locked, busy or in another mode")
