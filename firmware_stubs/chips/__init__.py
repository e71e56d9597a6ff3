"""The chips that the loader has drivers for. Each has one folder, and is named nowhere else but in target files.

    NAME/chip.toml      what the drivers take for granted, and the RAM that the loader sets aside
    NAME/drivers.c      mpk_chip_start, and the five mcupack_port_ functions of mcupack_loader.h
    NAME/emulator.py    MODEL: the chip's registers for Unicorn, or the machine that QEMU has for it

start.c and loader.ld serve every chip that has no file of that name in its own folder. families/ holds what related
chips share. packager/target/chips.py describes chip.toml.
"""
