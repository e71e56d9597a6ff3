"""The stack bound that is read from machine code, on programs whose stack is known."""

import pytest

from packager.emulator.counting import count_call
from packager.toolchain.compiler import BuildError
from packager.toolchain.stack import stack_bound
from tests.support.programs import RAM, LoadedProgram, assembly, build

ALL = ["cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc", "x64"]
LEAF = assembly("push {r4, r5}; pop {r4, r5}; bx lr", "leaf")


@pytest.mark.parametrize(
    ("core", "code", "bound"),
    [
        ("cortex-m0", "push {r4-r7, lr}; sub sp, #12; bl leaf; add sp, #12; pop {r4-r7, pc}", 40),
        ("cortex-m0", "push {r4, lr}; bl 1f; .ltorg; 1: push {r0}; pop {r0}; pop {r4, pc}", 12),
        (
            "cortex-m0",
            "push {r4, lr}; ldr r4, 2f; 1: add r4, pc; blx r4; pop {r4, pc}; .p2align 2; 2: .word leaf - 1b - 4",
            16,
        ),
        ("cortex-m0", "sub sp, #8; push {r4, lr}; pop {r4}; pop {r3}; add sp, #8; bx r3", 16),
        ("cortex-m4", "cbz r0, 1f; bx lr; 1: push {r4-r11, lr}; vpush {d8-d9}; vpop {d8-d9}; pop {r4-r11, pc}", 52),
        ("cortex-m4", "push {r4, lr}; pop {r4, lr}; b leaf", 8),
        ("cortex-m4", "push {lr}; cmp r0, #0; it eq; popeq {pc}; bl leaf; pop {pc}", 12),
        ("cortex-m4", "str lr, [sp, #-4]!; strd r0, r1, [sp, #-16]!; ldrd r0, r1, [sp], #16; ldr pc, [sp], #4", 20),
        ("cortex-m4", "sub.w sp, sp, #4096; subw sp, sp, #1028; addw sp, sp, #1028; add.w sp, sp, #4096; bx lr", 5124),
        (
            "cortex-m55",
            "push {lr}; wlstp.8 lr, r0, 2f; 1: vldrb.s32 q0, [r5], #4; letp lr, 1b; pop {pc}; 2: bl leaf",
            12,
        ),
        ("cortex-m55", "b 2f; 1: push {r0}; pop {r0}; bx lr; 2: dls lr, r0; le lr, 1b; bx lr", 4),
    ],
)
def test_thumb_assembly(tmp_path, core, code, bound):
    assert stack_bound(build(tmp_path, core, LEAF + assembly(code)), "top") == bound


@pytest.mark.parametrize("options", ["", ".option norvc; .option norelax;"])
def test_riscv_assembly(tmp_path, options):
    leaf = assembly("addi sp, sp, -2000; addi sp, sp, 2000; ret", "leaf")
    top = assembly(f"{options} beqz a0, 1f; tail leaf; 1: addi sp, sp, -48; j 2f; 2: call leaf; addi sp, sp, 48; ret")
    assert stack_bound(build(tmp_path, "rv32imc", leaf + top), "top") == 2048


def test_x64_assembly(tmp_path):
    leaf = assembly("lea -24(%rsp), %rsp; lea 24(%rsp), %rsp; ret", "leaf")
    top = assembly("push %rbx; add $-128, %rsp; call leaf; sub $-128, %rsp; pop %rbx; jne leaf; ret")
    assert stack_bound(build(tmp_path, "x64", leaf + top), "top") == 168


@pytest.mark.parametrize("core", ["cortex-m0plus", "cortex-m4", "rv32imc"])
def test_the_bound_of_large_frames_is_what_runs(tmp_path, core):
    text = """
    __attribute__((noinline))
    int inner(int n) { volatile int a[700]; for (int i = 0; i < n; i++) a[i] = i; return a[3]; }
    int top(int n) { volatile int b[9]; b[n & 7] = inner(n); return b[1] + inner(n); }
    """
    elf = build(tmp_path, core, text)
    machine = LoadedProgram(core, elf)
    machine.enter(700)
    used = count_call(machine.cpu, machine.core, 0, RAM).stack_used
    assert 2836 <= used <= stack_bound(elf, "top") <= used + 16


@pytest.mark.parametrize("core", ALL)
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("int top(volatile int *n) { return *n ? top(n + 1) ^ top(n + 2) : 1; }", "top is recursive"),
        ("int top(int (*f)(void)) { return f() + 1; }", "through a register"),
        ("int top(int (*f)(void)) { return f(); }", "through a register"),
        ("int top(int n) { volatile int a[n]; a[0] = n; return a[n / 2]; }", "unknown amount"),
    ],
)
def test_unbounded_code_is_refused(tmp_path, core, text, problem):
    with pytest.raises(BuildError, match=problem):
        stack_bound(build(tmp_path, core, text), "top")


def test_a_loop_that_pushes_is_refused(tmp_path):
    with pytest.raises(BuildError, match="in a loop"):
        stack_bound(build(tmp_path, "cortex-m0", assembly("1: push {r0}; subs r0, #1; bne 1b; bx lr")), "top")
