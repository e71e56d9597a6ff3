# Builds in the manner of STM32CubeMX's Makefile: at -Og, with every object in one folder, named after its source.

# These are the lines that docs/export.md has a user add.
C_SOURCES += $(wildcard $(EXPORTED)/*.c $(EXPORTED)/runtime/*.c $(EXPORTED)/loader/*.c)
ASMM_SOURCES += $(wildcard $(EXPORTED)/runtime/*.S)
C_INCLUDES += -I$(EXPORTED)

CFLAGS = $(MCU) $(C_INCLUDES) -Og -Wall -Werror -ffunction-sections -fdata-sections
NAMES = $(basename $(notdir $(C_SOURCES) $(ASMM_SOURCES)))
VPATH = $(dir $(C_SOURCES) $(ASMM_SOURCES))

all: $(NAMES:%=build/%.o)

build/%.o: %.c | build
	$(CC) -c $(CFLAGS) $< -o $@

build/%.o: %.S | build
	$(CC) -x assembler-with-cpp -c $(CFLAGS) $< -o $@

build:
	mkdir $@
