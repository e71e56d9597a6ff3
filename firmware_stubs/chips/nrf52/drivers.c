/* nRF52840 at 64 MHz, on the pins that the nRF52840-DK wires to its J-Link. */
#define TX_PIN 6
#define RX_PIN 8
#include "families/nrf.h"

#ifndef MPK_IN_USERS_FIRMWARE
#define NVMC_ICACHECNF MPK_REGISTER(0x4001E540)
#define CACHE_ON 1u

/* Nordic's start-up code tells the chips apart by two words of the FICR that its data sheets leave out. */
#define FICR_PART MPK_REGISTER(0x10000130)
#define FICR_REVISION MPK_REGISTER(0x10000134)
#define PART_NRF52840 8u
#define FIRST_SELF_LOCKING_REVISION 5u /* sold as revision 3 */
#define UICR_APPROTECT MPK_REGISTER(0x10001208)
#define APPROTECT_DISABLE MPK_REGISTER(0x40000558)

/* These chips lock debuggers out at every reset, until the firmware lets them in. Copying the owner's choice from the
   UICR opens a chip that was left open, and keeps a protected one shut. Earlier chips lack the register. */
static void follow_debug_protection(void) {
    if (FICR_PART == PART_NRF52840 && FICR_REVISION >= FIRST_SELF_LOCKING_REVISION) APPROTECT_DISABLE = UICR_APPROTECT;
}

void mpk_chip_start(void) {
    follow_debug_protection();
    NVMC_ICACHECNF = CACHE_ON;
    start_uart();
    start_timer();
}
#endif
