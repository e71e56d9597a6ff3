"""The nRF52840, wired as on its development kit."""

from ..families.nrf import NrfPeripherals

NVMC_ICACHECNF = 0x4001E540

FICR_PART = 0x10000130
FICR_REVISION = 0x10000134
PART_NRF52840 = 8
FIRST_SELF_LOCKING_REVISION = 5
UICR_APPROTECT = 0x10001208
APPROTECT_DISABLE = 0x40000558
UNPROTECTED = 0x5A


class Nrf52Peripherals(NrfPeripherals):
    tx_pin = 6
    rx_pin = 8
    erase_seconds = 0.085
    word_seconds = 41e-6
    # A chip that locks debuggers out at each reset, and whose owner has left it open.
    revision = FIRST_SELF_LOCKING_REVISION
    owners_protection = UNPROTECTED

    def connect(self) -> None:
        super().connect()
        self.values[NVMC_ICACHECNF] = 0
        self.readers |= {
            FICR_PART: lambda: PART_NRF52840,
            FICR_REVISION: lambda: self.revision,
            UICR_APPROTECT: lambda: self.owners_protection,
        }
        if self.revision >= FIRST_SELF_LOCKING_REVISION:
            self.values[APPROTECT_DISABLE] = 0


MODEL = Nrf52Peripherals
