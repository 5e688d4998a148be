"""Prints the share of the FMA slots that llvm-mca expects each product loop of some AArch64 assembly to use."""

import json
import re
import subprocess
import sys

PIPES = {"neoverse-n1": 2, "neoverse-v1": 4}
ITERATIONS = 200

cpu = sys.argv[1]
for block in re.split(r"\n(?=\.LBB\w+:)", sys.stdin.read()):
    label = block.partition(":")[0]
    loop = re.match(rf"(?s).*?\n\s+(b\.\w+|cbn?z)\s[^\n]*{re.escape(label)}\b", block)
    # Only a product multiplies by the last element of a register.
    if not loop or not re.search(r"fmla.*\.s\[3\]", loop[0]):
        continue
    command = ["llvm-mca", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}", "-json"]
    report = json.loads(subprocess.run(command, input=loop[0], capture_output=True, text=True, check=True).stdout)
    cycles = report["CodeRegions"][0]["SummaryView"]["TotalCycles"] / ITERATIONS
    share = 100 * loop[0].count("fmla") / PIPES[cpu] / cycles
    print(f"{share:.0f}% of the slots, {loop[0].count('[sp')} stack accesses")
