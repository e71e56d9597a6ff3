"""The STM32F401 and F411."""

from packager.emulator.board.flash import Misuse
from packager.toolchain.bits import bit_field

from ..families.stm32 import HSI_HZ, MODER, PLLON, PLLRDY, Stm32Addresses, Stm32Peripherals

RCC_PLLCFGR = 0x40023804
RCC_CFGR = 0x40023808
HSION = 1 << 0
HSIRDY = 1 << 1
PLL_FROM_CRYSTAL = 1 << 22
SW_PLL = 2
APB1_DIVIDERS = (1, 1, 1, 1, 2, 4, 8, 16)  # by PPRE1
ERASED_BYTES_PER_SECOND = 128 << 10


class Stm32F4Peripherals(Stm32Peripherals):
    at = Stm32Addresses(
        rcc_cr=0x40023800,
        gpio_clocks=0x40023830,
        apb1_clocks=0x40023840,
        gpioa=0x40020000,
        usart_status=0x40004400,
        usart_receive=0x40004404,
        usart_transmit=0x40004404,
        usart_brr=0x40004408,
        usart_cr1=0x4000440C,
        flash_acr=0x40023C00,
        flash_keyr=0x40023C04,
        flash_sr=0x40023C0C,
        flash_cr=0x40023C10,
    )
    usart_enable = 1 << 13
    flash_width = 2 << 8
    unit_seconds = 16e-6
    hertz_per_wait_state = 30_000_000

    def connect(self) -> None:
        super().connect()
        self.ready_bits = {HSION: HSIRDY, PLLON: PLLRDY}
        self.values |= {self.at.rcc_cr: 0x83, RCC_PLLCFGR: 0x24003010, RCC_CFGR: 0, self.at.gpioa + MODER: 0xA8000000}

    def core_hz(self) -> int:
        pll = self.values[RCC_PLLCFGR]
        pll_runs = self.has_bits(self.at.rcc_cr, PLLON) and not pll & PLL_FROM_CRYSTAL
        if bit_field(self.values[RCC_CFGR], 1, 0) != SW_PLL or not pll_runs:
            return HSI_HZ
        multiplier = bit_field(pll, 14, 6)
        input_divider = bit_field(pll, 5, 0)
        output_divider = 2 + 2 * bit_field(pll, 17, 16)
        return HSI_HZ * multiplier // input_divider // output_divider

    def apb1_hz(self) -> int:
        return self.core_hz() // APB1_DIVIDERS[bit_field(self.values[RCC_CFGR], 12, 10)]

    def erase_selected(self, control: int) -> float:
        sectors = self.memory.flash.sectors_in(self.memory.flash)
        number = bit_field(control, 7, 3)
        if number >= len(sectors):
            raise Misuse(f"erased sector {number}, which the chip lacks")
        self.flash.erase(sectors[number].start)
        return sectors[number].size / ERASED_BYTES_PER_SECOND


MODEL = Stm32F4Peripherals
