/* The loader's memory. The build fills in each $$name from the target and from the chip's RAM reserve.

       flash:  | vectors | code | constants |
       RAM:    | stack | variables | arena |

   The stack comes first, so that an overflow leaves RAM and faults instead of spoiling the arena. */
ENTRY(mpk_reset)
SECTIONS {
    .text $code_start : {
        mpk_vectors = .;
        KEEP(*(.vectors))
        *(.text .text.*)
        *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro .data.rel.ro.* .got)
    }
    .data : { *(.data .data.* .sdata .sdata.*) }
    .stack $stack_start (NOLOAD) : { mpk_stack_bottom = .; . += $stack_bytes; mpk_stack_top = .; }
    /* Listed before the variables, whose pattern would take the arena too. */
    .arena $arena_start (NOLOAD) : { *(.bss.arena .sbss.arena) }
    .bss $variables_start (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) }
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the start-up code gives no variable a value")
ASSERT(SIZEOF(.bss) <= $variables_bytes, "the loader's variables outgrew the RAM set aside for them")
