"""The STM32L476."""

from packager.emulator.board.flash import Misuse
from packager.toolchain.bits import bit_field

from ..families.stm32 import HSI_HZ, MODER, PLLON, PLLRDY, Stm32Addresses, Stm32Peripherals

RCC_CFGR = 0x40021008
RCC_PLLCFGR = 0x4002100C
MSION = 1 << 0
MSIRDY = 1 << 1
HSION = 1 << 8
HSIRDY = 1 << 10
PLLREN = 1 << 24
PLL_FROM_HSI = 2
SW_PLL = 3
MSI_HZ = 4_000_000

USART_CR3 = 0x40004408
USART_OVRDIS = 1 << 12

CR_SECOND_BANK = 1 << 11
PAGE_BYTES = 2048
PAGE_SECONDS = 0.022


class Stm32L4Peripherals(Stm32Peripherals):
    at = Stm32Addresses(
        rcc_cr=0x40021000,
        gpio_clocks=0x4002104C,
        apb1_clocks=0x40021058,
        gpioa=0x48000000,
        usart_cr1=0x40004400,
        usart_brr=0x4000440C,
        usart_status=0x4000441C,
        usart_receive=0x40004424,
        usart_transmit=0x40004428,
        flash_acr=0x40022000,
        flash_keyr=0x40022008,
        flash_sr=0x40022010,
        flash_cr=0x40022014,
    )
    usart_enable = 1 << 0
    flash_width = 0  # always a double word
    unit_seconds = 82e-6
    hertz_per_wait_state = 16_000_000

    def connect(self) -> None:
        super().connect()
        self.ready_bits = {MSION: MSIRDY, HSION: HSIRDY, PLLON: PLLRDY}
        self.values |= {self.at.rcc_cr: 0x63, RCC_PLLCFGR: 0x1000, RCC_CFGR: 0, self.at.gpioa + MODER: 0xABFFFFFF}
        self.values[USART_CR3] = 0

    def core_hz(self) -> int:
        pll = self.values[RCC_PLLCFGR]
        pll_runs = self.has_bits(self.at.rcc_cr, PLLON | HSION) and bit_field(pll, 1, 0) == PLL_FROM_HSI
        if bit_field(self.values[RCC_CFGR], 1, 0) != SW_PLL or not pll_runs or not pll & PLLREN:
            return MSI_HZ
        multiplier = bit_field(pll, 14, 8)
        input_divider = 1 + bit_field(pll, 6, 4)
        output_divider = 2 + 2 * bit_field(pll, 26, 25)
        return HSI_HZ * multiplier // input_divider // output_divider

    def apb1_hz(self) -> int:
        return self.core_hz()

    def erase_selected(self, control: int) -> float:
        flash = self.memory.flash
        bank = flash.start + flash.size // 2 if control & CR_SECOND_BANK else flash.start
        self.flash.erase(bank + bit_field(control, 10, 3) * PAGE_BYTES)
        return PAGE_SECONDS

    def stall(self, seconds: float) -> None:
        if self.wire.stall(seconds, depth=1) and not self.has_bits(USART_CR3, USART_OVRDIS):
            raise Misuse("let USART2 overrun with OVRDIS off, which stops reception")


MODEL = Stm32L4Peripherals
