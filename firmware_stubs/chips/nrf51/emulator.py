"""The nRF51822, wired as on the micro:bit."""

from ..families.nrf import NrfPeripherals


class Nrf51Peripherals(NrfPeripherals):
    tx_pin = 24
    rx_pin = 25
    erase_seconds = 0.022
    word_seconds = 46e-6


MODEL = Nrf51Peripherals
