"""Gives an imported model blocked arrays, for which ONNX has no words."""

import re
from pathlib import Path

import torch
from torch import Tensor


def stored(x: Tensor, block: int) -> Tensor:
    """[N, C, ...] to [N, C / block, ..., block]. A block of 0 stands for row-major."""
    if not block:
        return x
    padded = torch.nn.functional.pad(x.movedim(1, -1), (0, -x.shape[1] % block))
    return padded.unflatten(-1, (-1, block)).movedim(-2, 1).contiguous()


def block_ports(path: Path, rank: int, block: int) -> None:
    """Rewrites an MLIR file of one input and one output, as the builder would have written it."""
    def blocked(plain: str) -> str:
        return f"{plain[:-1]}, #lamella.layout<nC{'dhw'[5 - rank:]}{block}c>>"

    pattern = r"(.*@main\()%arg0: (tensor<\w+>)([^\n]* -> \()(tensor<\w+>)([^\n]*\n)(.*)return (%\w+) : tensor<\w+>(.*)"
    if not (parts := re.fullmatch(pattern, path.read_text(), re.DOTALL)):
        raise SystemExit(f"error: expected {path} to have one input and one output")
    start, x, middle, y, line_end, body, result, rest = parts.groups()
    path.write_text(f"{start}%x: {blocked(x)}{middle}{blocked(y)}{line_end}"
                    f"%arg0 = lamella.reorder %x : ({blocked(x)}) -> {x}\n{body}"
                    f"%y = lamella.reorder {result} : ({y}) -> {blocked(y)}\nreturn %y : {blocked(y)}{rest}")
