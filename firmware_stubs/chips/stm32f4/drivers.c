/* STM32F401 and F411 at 84 MHz, from the internal oscillator. */
#include "chip.h"

#define RCC_CR MPK_REGISTER(0x40023800)
#define RCC_PLLCFGR MPK_REGISTER(0x40023804)
#define RCC_CFGR MPK_REGISTER(0x40023808)
#define RCC_AHB1ENR MPK_REGISTER(0x40023830)
#define RCC_GPIOENR RCC_AHB1ENR
#define RCC_APB1ENR MPK_REGISTER(0x40023840)
#define PLL_FIELDS 0x0F437FFFu /* the other bits are reserved, and must keep their values */
#define PLLM(divider) (divider)
#define PLLN(multiplier) ((multiplier) << 6)
#define PLLP(divider) (((divider) / 2 - 1) << 16)
#define PLLQ(divider) ((divider) << 24)
#define PLL_84_MHZ (PLLM(16u) | PLLN(336u) | PLLP(4u) | PLLQ(7u)) /* 16 MHz / 16 * 336 / 4, and 48 MHz for USB */
#define PLLON (1u << 24)
#define RESET_HZ 16000000u
#define PPRE1_SHIFT 10
#define APB1_HALVED (4u << PPRE1_SHIFT)
#define APB1_HZ 42000000u
#define SW_PLL 2u
#define GPIOAEN 1u
#define TIM2EN 1u
#define USART2EN (1u << 17)

#define GPIOA 0x40020000u

#define USART_STATUS MPK_REGISTER(0x40004400)
#define USART_RECEIVE MPK_REGISTER(0x40004404)
#define USART_TRANSMIT USART_RECEIVE
#define USART_BRR MPK_REGISTER(0x40004408)
#define USART_CR1 MPK_REGISTER(0x4000440C)
#define USART_UE (1u << 13)

#define FLASH_ACR MPK_REGISTER(0x40023C00)
#define FLASH_KEYR MPK_REGISTER(0x40023C04)
#define FLASH_SR MPK_REGISTER(0x40023C0C)
#define FLASH_CR MPK_REGISTER(0x40023C10)
#define SR_ERRORS 0x1F2u
#define CR_WIDTH (2u << 8) /* 32 bits at a time, which needs 2.7 V */
#define UNIT_WORDS 1u

/* Reading the status and then the data clears an overrun, so there is nothing to set. */
static void receive_through_overruns(void) {}

#include "families/stm32.h"

#ifndef MPK_IN_USERS_FIRMWARE
void mpk_chip_start(void) {
    set_wait_states(2);
    RCC_PLLCFGR = (RCC_PLLCFGR & ~PLL_FIELDS) | PLL_84_MHZ;
    RCC_CR |= PLLON;
    RCC_CFGR = APB1_HALVED;
    RCC_CFGR = APB1_HALVED | SW_PLL; /* the chip changes over once the PLL has locked */
    start_uart(APB1_HZ);
    start_timer(84);
}
#endif

/* Four sectors of 16K, one of 64K, and then 128K each. */
void mcupack_port_erase(const uint8_t *sector) {
    uint32_t offset = (uintptr_t)sector - FLASH_START;
    erase_sector(offset < 64 * 1024 ? offset / (16 * 1024) : 4 + offset / (128 * 1024));
}
