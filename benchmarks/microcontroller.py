"""An exported policy on a Cortex-M4 under QEMU: its flash, its RAM, and its error.

python benchmarks/microcontroller.py RUN

It needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm, and a run whose
observation is one Box.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from sac_cli import load_policy
from sac_cli.exporters.export import export

STEPS = 50
CC = [
    *("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-std=c99", "-O2", "-Wall", "-Wextra", "-Werror"),
]
# The vector table, the floating-point unit, and the actions' bits through semihosting.
FIRMWARE = r"""
#include <stdint.h>
#include "policy.h"

static const float seen[] = {OBSERVATIONS};

static void host(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void __attribute__((noinline)) run(void) {
    policy_reset();
    for (unsigned at = 0; at < sizeof seen / sizeof *seen; at += POLICY_OBSERVATION_SIZE) {
        union { float action[POLICY_ACTION_SIZE]; uint32_t bits[POLICY_ACTION_SIZE]; } out;
        policy(seen + at, out.action);
        for (int i = 0; i < 8 * POLICY_ACTION_SIZE; i++) {
            host(3, &"0123456789abcdef"[out.bits[i / 8] >> (28 - i % 8 * 4) & 15]);
        }
    }
}

void start(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20;
    __asm__ volatile("dsb; isb");
    run();
    host(0x18, (const void *)0x20026);
}

__attribute__((section(".vectors"), used))
static const struct { uint32_t stack; void (*start)(void); } vectors = {0x20010000, start};
"""


def main(run: str) -> None:
    policy, random = load_policy(run), np.random.default_rng(0)
    seen = random.standard_normal((STEPS, policy.spaces.observation.size), np.float32)
    expected = np.ravel([policy(observation) for observation in seen])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def call(*command: str) -> str:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(command, cwd=folder, text=True, timeout=120, check=False, **pipes)
            if done.returncode:
                sys.exit(done.stdout)
            return done.stdout

        export(policy, folder / "policy.c")
        values = ", ".join(f"{x:.9e}f" for x in seen.ravel())
        (folder / "main.c").write_text(FIRMWARE.replace("OBSERVATIONS", values))
        call(*CC, "-fstack-usage", "-c", "policy.c")
        link = "-nostartfiles", "--specs=nano.specs", "-lm"
        call(
            *CC, "main.c", "policy.o", *link, "-Wl,-e,start,--section-start=.vectors=0", "-o", "all"
        )
        call(*CC, "policy.o", *link, "-Wl,-e,policy", "-o", "alone")
        text, data, bss = map(int, call("arm-none-eabi-size", "alone").splitlines()[1].split()[:3])
        frames = [int(line.split()[1]) for line in (folder / "policy.su").read_text().splitlines()]
        board = "-M", "mps2-an386", "-nographic", "-semihosting"
        found = np.frombuffer(
            bytes.fromhex(call("qemu-system-arm", *board, "-kernel", "all")), ">f4"
        )
    print(
        f"Flash {text + data:,} B with libm; RAM {data + bss:,} B, and {sum(frames):,} B of stack"
    )
    print(f"Within {abs(found - expected).max():.1g} of load_policy over {STEPS} steps")


if __name__ == "__main__":
    main(sys.argv[1])
