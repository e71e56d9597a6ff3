"""The Xtensa LX6 and LX7 of the ESP32 and the ESP32-S3. They run the kernels' plain C, with floats in software."""

from packager.target.instruction_sets.definition import Core, InstructionSet
from packager.target.instruction_sets.scalar_prices import PLAIN_C_PRICES

XTENSA = InstructionSet(name="xtensa", family="xtensa", fpu=False, plain_c=True, tuned=PLAIN_C_PRICES)

# The bundled compiler has no back end for it, so tools/build_xtensa.py builds its code ahead, with these features of
# clang's. They are what the two cores have in common, but for the FPU and the high multiply, which QEMU lacks.
FEATURES = ("windowed", "density", "mul32", "mul16", "div32", "minmax", "sext", "nsa")

CORES = (Core(name="xtensa", isa=XTENSA, flags=()),)
