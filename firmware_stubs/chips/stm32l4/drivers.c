/* STM32L476 with 1M of flash at 80 MHz, from the internal 16 MHz oscillator. */
#include "chip.h"

#define RCC_CR MPK_REGISTER(0x40021000)
#define RCC_CFGR MPK_REGISTER(0x40021008)
#define RCC_PLLCFGR MPK_REGISTER(0x4002100C)
#define RCC_AHB2ENR MPK_REGISTER(0x4002104C)
#define RCC_APB1ENR1 MPK_REGISTER(0x40021058)
#define RCC_GPIOENR RCC_AHB2ENR
#define RCC_APB1ENR RCC_APB1ENR1
#define RESET_HZ 4000000u
#define PPRE1_SHIFT 8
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
#define USART_OVRDIS (1u << 12)

#define FLASH_ACR MPK_REGISTER(0x40022000)
#define FLASH_KEYR MPK_REGISTER(0x40022008)
#define FLASH_SR MPK_REGISTER(0x40022010)
#define FLASH_CR MPK_REGISTER(0x40022014)
#define FLASH_ECCR MPK_REGISTER(0x40022018)
#define ECCD (1u << 31)
#define SR_ERRORS 0xC3FAu
#define CR_WIDTH 0u /* always a double word */
#define UNIT_WORDS 2u

/* Otherwise one overrun stops reception until it is cleared. The USART must be off for this. */
static void receive_through_overruns(void) {
    USART_CR3 |= USART_OVRDIS;
}

#include "families/stm32.h"

/* Reading a unit that a power cut tore raises an NMI. The checksums then reject what was read. */
static bool clear_flash_error(void) {
    if (!(FLASH_ECCR & ECCD)) return false;
    FLASH_ECCR = ECCD;
    return true;
}

#ifdef MPK_IN_USERS_FIRMWARE
bool mcupack_clear_flash_error(void) {
    return clear_flash_error();
}
#else
void mpk_nmi(void) {
    if (!clear_flash_error()) mpk_fault();
}

void mpk_chip_start(void) {
    set_wait_states(4);
    RCC_CR |= HSION;
    while (!(RCC_CR & HSIRDY)) continue;
    RCC_PLLCFGR = PLL_80_MHZ;
    RCC_CR |= PLLON;
    while (!(RCC_CR & PLLRDY)) continue;
    RCC_CFGR = SW_PLL;
    start_uart(APB1_HZ);
    start_timer(80);
}
#endif

/* Pages of 2K. The bit above the page number picks the bank, and the first bank has 256 pages. */
void mcupack_port_erase(const uint8_t *sector) {
    erase_sector(((uintptr_t)sector - FLASH_START) / 2048);
}
