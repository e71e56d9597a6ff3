"""The drivers' register addresses and bits against the vendors' SVD files.

Our emulators' models of the chips share their authors with the drivers, so they could share a mistake. Here each macro
of the drivers is stated by the vendor's names, and the C compiler compares the two values.
"""

import re
import subprocess

import pytest

from packager.files import FIRMWARE_DIR
from tests.support.outside import require_program
from tests.support.svd import registers_in

CHIPS = FIRMWARE_DIR / "chips"
# What no SVD file states: clock rates, pin numbers, flash geometry, and numbers that stand only in manuals.
NOT_IN_SVD = {
    *("TX_PIN", "RX_PIN", "RESET_HZ", "APB1_HZ", "FLASH_START", "UNIT_WORDS", "PRESCALER_1_MHZ"),
    *("FIRST_KEY", "SECOND_KEY", "MODE_ALTERNATE", "PULL_NONE", "PULL_UP", "FUNCTION_USART2"),
    *("FICR_PART", "FICR_REVISION", "PART_NRF52840", "FIRST_SELF_LOCKING_REVISION"),
    "APPROTECT_DISABLE",  # pyocd's file is older than the nRF52840 revision that has this register
}


def addresses(svd, **names):
    return {f"&{macro}": svd[name].address for macro, name in names.items()}


def same_names(svd, prefix, peripheral, *registers):
    return {f"&{prefix}_{register}": svd[f"{peripheral}.{register}"].address for register in registers}


def nrf(svd, gpio, pin_select):
    pin = svd[f"{gpio}.PIN_CNF"]
    return {
        **same_names(svd, "UART", "UART0", "ENABLE", "RXD", "TXD", "BAUDRATE"),
        **same_names(svd, "TIMER", "TIMER0", "BITMODE", "PRESCALER", "CC"),
        **same_names(svd, "NVMC", "NVMC", "READY", "CONFIG", "ERASEPAGE"),
        **addresses(
            svd,
            CLOCK_HFCLKSTART="CLOCK.TASKS_HFCLKSTART",
            GPIO_OUTSET=f"{gpio}.OUTSET",
            UART_STARTRX="UART0.TASKS_STARTRX",
            UART_STARTTX="UART0.TASKS_STARTTX",
            UART_RXDRDY="UART0.EVENTS_RXDRDY",
            UART_TXDRDY="UART0.EVENTS_TXDRDY",
            UART_PSELTXD=f"{pin_select}TXD",
            UART_PSELRXD=f"{pin_select}RXD",
            TIMER_START="TIMER0.TASKS_START",
            TIMER_CAPTURE="TIMER0.TASKS_CAPTURE",
        ),
        "&GPIO_PIN_CNF(5)": pin.address + 5 * 4,
        "PIN_OUTPUT": pin.holding(DIR="Output", INPUT="Disconnect"),
        "PIN_INPUT_PULLED_UP": pin.holding(DIR="Input", INPUT="Connect", PULL="Pullup"),
        "UART_ENABLED": svd["UART0.ENABLE"].holding(ENABLE="Enabled"),
        "BAUDRATE_115200": svd["UART0.BAUDRATE"].holding(BAUDRATE="Baud115200"),
        "BITMODE_32": svd["TIMER0.BITMODE"].holding(BITMODE="32Bit"),
        "NVMC_READ": svd["NVMC.CONFIG"].holding(WEN="Ren"),
        "NVMC_WRITE": svd["NVMC.CONFIG"].holding(WEN="Wen"),
        "NVMC_ERASE": svd["NVMC.CONFIG"].holding(WEN="Een"),
    }


def nrf51():
    return nrf(registers_in("nrf51.svd"), "GPIO", "UART0.PSEL")


def nrf52():
    svd = registers_in("nrf52840.svd")
    return {
        **nrf(svd, "P0", "UART0.PSEL."),
        **addresses(svd, NVMC_ICACHECNF="NVMC.ICACHECNF", UICR_APPROTECT="UICR.APPROTECT"),
        "CACHE_ON": svd["NVMC.ICACHECNF"].holding(CACHEEN="Enabled"),
    }


def stm32(svd, gpio_clocks, apb1_clocks, usart_status):
    control = svd["FLASH.CR"]
    return {
        **same_names(svd, "RCC", "RCC", "CR", "PLLCFGR", "CFGR", gpio_clocks, apb1_clocks),
        **same_names(svd, "GPIO", "GPIOA", "MODER", "PUPDR", "AFRL"),
        **same_names(svd, "TIM2", "TIM2", "CR1", "EGR", "CNT", "PSC"),
        **same_names(svd, "USART", "USART2", "BRR", "CR1"),
        **same_names(svd, "FLASH", "FLASH", "ACR", "KEYR", "SR", "CR"),
        **addresses(svd, RCC_GPIOENR=f"RCC.{gpio_clocks}", RCC_APB1ENR=f"RCC.{apb1_clocks}", USART_STATUS=usart_status),
        **{f"ACR_{name}": svd["FLASH.ACR"].mask(name) for name in ("PRFTEN", "ICEN", "DCEN", "DCRST")},
        "GPIOA": svd["GPIOA.MODER"].address,
        "PIN_MODES(1u, 2u)": svd["GPIOA.MODER"].holding(MODER2=1, MODER3=2),
        "PIN_PULLS(1u, 2u)": svd["GPIOA.PUPDR"].holding(PUPDR2=1, PUPDR3=2),
        "PIN_FUNCTIONS(9u, 13u)": svd["GPIOA.AFRL"].holding(AFRL2=9, AFRL3=13),
        "PLLON": svd["RCC.CR"].mask("PLLON"),
        "PPRE1_SHIFT": svd["RCC.CFGR"].fields["PPRE1"].shift,
        "GPIOAEN": svd[f"RCC.{gpio_clocks}"].mask("GPIOAEN"),
        "TIM2EN": svd[f"RCC.{apb1_clocks}"].mask("TIM2EN"),
        "USART2EN": svd[f"RCC.{apb1_clocks}"].mask("USART2EN"),
        "TIM_CEN": svd["TIM2.CR1"].mask("CEN"),
        "TIM_UG": svd["TIM2.EGR"].mask("UG"),
        "USART_RXNE": svd[usart_status].mask("RXNE"),
        "USART_TXE": svd[usart_status].mask("TXE"),
        "USART_RE_TE": svd["USART2.CR1"].mask("RE", "TE"),
        "USART_UE": svd["USART2.CR1"].mask("UE"),
        "SR_BSY": svd["FLASH.SR"].mask("BSY"),
        "CR_PG": control.mask("PG"),
        "CR_LOCK": control.mask("LOCK"),
    }


def stm32f4():
    """pyocd has no file for the F401 or F411. That for the F41x splits the PLL's fields into single bits."""
    svd = registers_in("STM32F41x.svd")
    pll = svd["RCC.PLLCFGR"]
    control = svd["FLASH.CR"]
    m, n, p, q = (pll.fields[f"PLL{letter}0"].shift for letter in "MNPQ")
    read_protection_error = 1 << 8  # RDERR, which the F401 and F411 have and the F41x lacks
    return {
        **stm32(svd, "AHB1ENR", "APB1ENR", "USART2.SR"),
        **addresses(svd, USART_RECEIVE="USART2.DR", USART_TRANSMIT="USART2.DR"),
        "PLL_FIELDS": pll.mask(*pll.fields),
        "PLLM(1u)": 1 << m,
        "PLLN(1u)": 1 << n,
        "PLLP(4u)": 1 << p,
        "PLLQ(1u)": 1 << q,
        "PLL_84_MHZ": 16 << m | 336 << n | 1 << p | 7 << q,
        "APB1_HALVED": svd["RCC.CFGR"].holding(PPRE1=4),
        "SW_PLL": svd["RCC.CFGR"].mask("SW1"),
        "SR_ERRORS": svd["FLASH.SR"].mask("OPERR", "WRPERR", "PGAERR", "PGPERR", "PGSERR") | read_protection_error,
        "CR_WIDTH": control.holding(PSIZE=2),
        "CR_ERASE": control.mask("SER"),
        "CR_SECTOR(7u)": control.holding(SNB=7),
        "CR_STRT": control.mask("STRT"),
    }


def stm32l4():
    """pyocd has the file for the L4x5, which is the L476 without its LCD controller."""
    svd = registers_in("STM32L4x5.svd")
    pll = svd["RCC.PLLCFGR"]
    control = svd["FLASH.CR"]
    status = svd["FLASH.SR"]
    return {
        **stm32(svd, "AHB2ENR", "APB1ENR1", "USART2.ISR"),
        **addresses(svd, USART_RECEIVE="USART2.RDR", USART_TRANSMIT="USART2.TDR"),
        **addresses(svd, USART_CR3="USART2.CR3", FLASH_ECCR="FLASH.ECCR"),
        **{name: svd["RCC.CR"].mask(name) for name in ("HSION", "HSIRDY", "PLLRDY")},
        "PLL_FROM_HSI": pll.holding(PLLSRC=2),
        "PLLN(1u)": pll.holding(PLLN=1),
        "PLLREN": pll.mask("PLLREN"),
        "PLL_80_MHZ": pll.holding(PLLSRC=2, PLLN=10, PLLREN=1),
        "SW_PLL": svd["RCC.CFGR"].holding(SW=3),
        "USART_OVRDIS": svd["USART2.CR3"].mask("OVRDIS"),
        "ECCD": svd["FLASH.ECCR"].mask("ECCD"),
        "SR_ERRORS": status.mask(*status.fields) & ~status.mask("EOP", "BSY"),
        "CR_WIDTH": 0,
        "CR_ERASE": control.mask("PER"),
        "CR_SECTOR(256u + 5)": control.holding(BKER=1, PNB=5),
        "CR_STRT": control.mask("START"),
    }


VENDORS_VALUES = {"nrf51": nrf51, "nrf52": nrf52, "stm32f4": stm32f4, "stm32l4": stm32l4}


def source_of(chip):
    text = (CHIPS / chip / "drivers.c").read_text()
    return text + "".join((CHIPS / family).read_text() for family in re.findall(r'"(families/\w+\.h)"', text))


@pytest.mark.parametrize("chip", VENDORS_VALUES)
def test_every_macro_has_the_vendors_value(chip):
    values = VENDORS_VALUES[chip]()
    checked = {re.search(r"\w+", expression)[0] for expression in values}
    assert set(re.findall(r"#define (\w+)", source_of(chip))) - NOT_IN_SVD <= checked

    checks = [f'_Static_assert((uintptr_t)({ours}) == {theirs:#x}u, "{ours}");' for ours, theirs in values.items()]
    folders = [CHIPS, FIRMWARE_DIR / "loader", FIRMWARE_DIR / "runtime"]
    command = [
        require_program("arm-none-eabi-gcc"),
        "-fsyntax-only",
        *(f"-I{folder}" for folder in folders),
        "-xc",
        "-",
    ]
    program = "\n".join([f'#include "{chip}/drivers.c"', *checks])
    compiled = subprocess.run(command, input=program, capture_output=True, text=True, timeout=60)
    assert compiled.returncode == 0, compiled.stderr


def test_no_chip_is_left_out():
    with_a_family = {path.parent.name for path in CHIPS.glob("*/drivers.c") if "families/" in path.read_text()}
    assert with_a_family == set(VENDORS_VALUES)
