/* What the STM32F4 and the STM32L4 share. Define GPIOA, RESET_HZ, and the RCC_, USART_ and FLASH_ registers used
   here, first. */
#define FLASH_START 0x08000000u

#define GPIO_MODER MPK_REGISTER(GPIOA + 0x00)
#define GPIO_PUPDR MPK_REGISTER(GPIOA + 0x0C)
#define GPIO_AFRL MPK_REGISTER(GPIOA + 0x20)

/* The fields of pins 2 and 3 in those three registers. */
#define PIN_MODES(pa2, pa3) ((pa2) << 4 | (pa3) << 6)
#define PIN_PULLS(pa2, pa3) ((pa2) << 4 | (pa3) << 6)
#define PIN_FUNCTIONS(pa2, pa3) ((pa2) << 8 | (pa3) << 12)
#define MODE_ALTERNATE 2u
#define PULL_NONE 0u
#define PULL_UP 1u
#define FUNCTION_USART2 7u

#define TIM2_CR1 MPK_REGISTER(0x40000000)
#define TIM2_EGR MPK_REGISTER(0x40000014)
#define TIM2_CNT MPK_REGISTER(0x40000024)
#define TIM2_PSC MPK_REGISTER(0x40000028)
#define TIM_CEN 1u
#define TIM_UG 1u

#define USART_RXNE (1u << 5)
#define USART_TXE (1u << 7)
#define USART_RE_TE (3u << 2)

#define ACR_PRFTEN (1u << 8)
#define ACR_ICEN (1u << 9)
#define ACR_DCEN (1u << 10)
#define ACR_DCRST (1u << 12)
#define SR_BSY (1u << 16)
#define CR_PG (1u << 0)
#define CR_ERASE (1u << 1)
#define CR_SECTOR(number) ((number) << 3)
#define CR_STRT (1u << 16)
#define CR_LOCK (1u << 31)
#define FIRST_KEY 0x45670123u
#define SECOND_KEY 0xCDEF89ABu

static void start_clock(uint32_t apb1_device) {
    RCC_APB1ENR |= apb1_device;
    (void)RCC_APB1ENR; /* a peripheral answers only some cycles after its clock starts */
}

/* USART2 on PA2 and PA3, which a Nucleo wires to its ST-LINK. */
static void start_uart(uint32_t apb1_hz) {
    RCC_GPIOENR |= GPIOAEN;
    start_clock(USART2EN);
    GPIO_AFRL = (GPIO_AFRL & ~PIN_FUNCTIONS(15u, 15u)) | PIN_FUNCTIONS(FUNCTION_USART2, FUNCTION_USART2);
    GPIO_PUPDR = (GPIO_PUPDR & ~PIN_PULLS(3u, 3u)) | PIN_PULLS(PULL_NONE, PULL_UP);
    GPIO_MODER = (GPIO_MODER & ~PIN_MODES(3u, 3u)) | PIN_MODES(MODE_ALTERNATE, MODE_ALTERNATE);
    USART_BRR = (apb1_hz + MPK_BAUD / 2) / MPK_BAUD;
    receive_through_overruns();
    USART_CR1 = USART_UE | USART_RE_TE;
}

/* TIM2 at 1 MHz. */
static void start_timer(uint32_t timer_mhz) {
    start_clock(TIM2EN);
    TIM2_PSC = timer_mhz - 1;
    TIM2_EGR = TIM_UG; /* loads the prescaler */
    TIM2_CR1 = TIM_CEN;
}

#ifdef MPK_IN_USERS_FIRMWARE
/* CMSIS keeps the core's clock here. A firmware without it is taken to run as after a reset. */
extern uint32_t SystemCoreClock __attribute__((weak));

static uint32_t core_hz(void) {
    return &SystemCoreClock ? SystemCoreClock : RESET_HZ;
}

/* PPRE1 divides by 1 up to its value 3, and by 2, 4, 8 and 16 from there. */
static uint32_t apb1_hz(void) {
    uint32_t ppre1 = RCC_CFGR >> PPRE1_SHIFT & 7;
    return ppre1 < 4 ? core_hz() : core_hz() >> (ppre1 - 3);
}

void mpk_chip_start_uart(void) {
    bool is_set_up = (RCC_APB1ENR & USART2EN) && (USART_CR1 & USART_UE);
    if (!is_set_up) {
        start_uart(apb1_hz());
        return;
    }
    uint32_t control = USART_CR1;
    USART_CR1 = control & ~USART_UE;
    receive_through_overruns();
    USART_CR1 = control | USART_RE_TE;
}

/* The timers of a bus whose clock is divided run at twice its rate. */
void mpk_chip_start_timer(void) {
    uint32_t timer_hz = apb1_hz() == core_hz() ? core_hz() : 2 * apb1_hz();
    start_timer(timer_hz < 1000000 ? 1 : timer_hz / 1000000);
}
#else
static void set_wait_states(uint32_t count) {
    FLASH_ACR = ACR_PRFTEN | ACR_ICEN | ACR_DCEN | count;
    (void)FLASH_ACR; /* they must be in force before the clock rises */
}
#endif

uint32_t mcupack_port_read(uint8_t *data, uint32_t capacity) {
    uint32_t count = 0;
    while (count < capacity && (USART_STATUS & USART_RXNE)) data[count++] = (uint8_t)USART_RECEIVE;
    return count;
}

void mcupack_port_write(const uint8_t *data, uint32_t bytes) {
    while (bytes--) {
        while (!(USART_STATUS & USART_TXE)) continue;
        USART_TRANSMIT = *data++;
    }
}

static void wait_for_flash(void) {
    __asm__ volatile("dsb" ::: "memory"); /* the store that starts the operation must land first */
    while (FLASH_SR & SR_BSY) continue;
}

static void unlock_flash(uint32_t control) {
    FLASH_ACR &= ~ACR_DCEN;
    if (FLASH_CR & CR_LOCK) {
        FLASH_KEYR = FIRST_KEY;
        FLASH_KEYR = SECOND_KEY;
    }
    FLASH_SR = SR_ERRORS; /* an old error would block this operation */
    FLASH_CR = control;
}

static void lock_flash(void) {
    FLASH_CR = CR_LOCK;
    FLASH_ACR |= ACR_DCRST; /* the data cache may hold what was erased */
    FLASH_ACR &= ~ACR_DCRST;
    FLASH_ACR |= ACR_DCEN;
}

static void erase_sector(uint32_t number) {
    unlock_flash(CR_WIDTH | CR_ERASE | CR_SECTOR(number));
    FLASH_CR |= CR_STRT;
    wait_for_flash();
    lock_flash();
}

void mcupack_port_program(const uint8_t *address, const void *data, uint32_t bytes) {
    unlock_flash(CR_WIDTH | CR_PG);
    for (uint32_t word = 0; word < bytes / 4; word++) {
        MPK_REGISTER(address + 4 * word) = ((const uint32_t *)data)[word];
        bool unit_is_complete = word % UNIT_WORDS == UNIT_WORDS - 1;
        if (unit_is_complete) wait_for_flash();
    }
    lock_flash();
}

uint32_t mcupack_port_ticks(void) {
    return TIM2_CNT;
}
