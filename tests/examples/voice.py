"""Runs examples/voice, and compares its sound with that of the whole voice on ONNX Runtime.

It downloads packages and a model, so .ci/run starts it, and scripts/test does not.
"""

import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import onnxruntime

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/voice"
sys.path.insert(0, str(EXAMPLE))
import speak  # noqa: E402

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, EXAMPLE / "speak.py", "--variety", "0"], cwd=folder, check=True)
    with wave.open(f"{folder}/speech.wav") as sound:
        assert (sound.getnchannels(), sound.getframerate()) == (1, 22050)
        heard = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32767

voice = speak.Voice()
expected = onnxruntime.InferenceSession(voice.model).run(None, voice.inputs(speak.GREETING, 0))[0].ravel()
loudest = np.abs(expected).max()
assert loudest > 0.1 and heard.shape == expected.shape, (loudest, heard.shape, expected.shape)
# The promise for a network, and half a step of a 16-bit sample.
error = np.abs(heard - expected).max()
assert error <= 1e-4 * loudest + 0.5 / 32767, error
