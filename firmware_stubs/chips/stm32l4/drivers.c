/* STM32L476 with 1M of flash at 80 MHz, from the internal 16 MHz oscillator. */
#include "chip.h"

#define RCC_CR MPK_REGISTER(0x40021000)
#define RCC_CFGR MPK_REGISTER(0x40021008)
#define RCC_PLLCFGR MPK_REGISTER(0x4002100C)
#define RCC_AHB2ENR MPK_REGISTER(0x4002104C)
#define RCC_APB1ENR1 MPK_REGISTER(0x40021058)
#define HSION (1u << 8)
#define HSIRDY (1u << 10)
#define PLLON (1u << 24)
#define PLLRDY (1u << 25)
#define PLL_FROM_HSI 2u
#define PLLN(multiplier) ((multiplier) << 8)
#define PLLREN (1u << 24)
#define PLL_80_MHZ (PLL_FROM_HSI | PLLN(10u) | PLLREN) /* 16 MHz * 10 / 2 */
#define APB1_HZ 80000000u
#define SW_PLL 3u
#define GPIOAEN 1u
#define TIM2EN 1u
#define USART2EN (1u << 17)

#define GPIOA 0x48000000u

#define USART_CR1 MPK_REGISTER(0x40004400)
#define USART_CR3 MPK_REGISTER(0x40004408)
#define USART_BRR MPK_REGISTER(0x4000440C)
#define USART_STATUS MPK_REGISTER(0x4000441C)
#define USART_RECEIVE MPK_REGISTER(0x40004424)
#define USART_TRANSMIT MPK_REGISTER(0x40004428)
#define USART_UE 1u
#define USART_OVRDIS (1u << 12) /* otherwise one overrun stops reception until it is cleared */

#define FLASH_ACR MPK_REGISTER(0x40022000)
#define FLASH_KEYR MPK_REGISTER(0x40022008)
#define FLASH_SR MPK_REGISTER(0x40022010)
#define FLASH_CR MPK_REGISTER(0x40022014)
#define FLASH_ECCR MPK_REGISTER(0x40022018)
#define ECCD (1u << 31)
#define SR_ERRORS 0xC3FAu
#define CR_WIDTH 0u /* always a double word */
#define UNIT_WORDS 2u

#include "families/stm32.h"

void mpk_chip_start(void) {
    set_wait_states(4);
    RCC_CR |= HSION;
    while (!(RCC_CR & HSIRDY)) continue;
    RCC_PLLCFGR = PLL_80_MHZ;
    RCC_CR |= PLLON;
    while (!(RCC_CR & PLLRDY)) continue;
    RCC_CFGR = SW_PLL;
    RCC_AHB2ENR |= GPIOAEN;
    RCC_APB1ENR1 |= TIM2EN | USART2EN;
    (void)RCC_APB1ENR1; /* a peripheral answers only some cycles after its clock starts */
    start_pins_and_timer(80);
    USART_BRR = (APB1_HZ + MPK_BAUD / 2) / MPK_BAUD;
    USART_CR3 = USART_OVRDIS;
    USART_CR1 = USART_UE | USART_RE_TE;
}

/* Pages of 2K. The bit above the page number picks the bank, and the first bank has 256 pages. */
void mcupack_port_erase(const uint8_t *sector) {
    erase_sector(((uintptr_t)sector - FLASH_START) / 2048);
}

/* Reading a unit that a power cut tore raises this. The checksums then reject what was read. */
void mpk_nmi(void) {
    if (!(FLASH_ECCR & ECCD)) mpk_fault();
    FLASH_ECCR = ECCD;
}
