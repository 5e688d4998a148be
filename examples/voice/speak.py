"""Speaks with a trained Piper voice, whose waveform decoder runs on Lamella."""

import argparse
import json
import subprocess
import tempfile
import wave
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The tensor that the text encoder hands to the decoder: 192 channels, with a frame for every 256 samples.
FRAMES = "/Mul_7_output_0"
GREETING = "həlˈoʊ! ðɪs vˈɔɪs wʌz kəmpˈaɪld baɪ lɐmˈɛlə."
LAMELLA = Path(__file__).resolve().parents[2] / "build/bin/lamella"

Floats: TypeAlias = NDArray[np.float32]


class Voice:
    def __init__(self) -> None:
        self.model = hf_hub_download("rhasspy/piper-voices", VOICE)
        self.settings = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")).read_bytes())

    def inputs(self, phonemes: str, variety: float) -> dict[str, NDArray[np.generic]]:
        """The voice was trained on `^_h_i_$`: a start, an end, and a blank after each symbol."""
        table, tuning = self.settings["phoneme_id_map"], self.settings["inference"]
        symbols = "_".join(["^", *" ".join(phonemes.split()), "$"])
        if unknown := sorted(set(symbols) - set(table)):
            raise SystemExit(f"error: expected phonemes in IPA, but the voice has none of {unknown}")
        numbers = [number for symbol in symbols for number in table[symbol]]
        scales = [variety * tuning["noise_scale"], tuning["length_scale"], variety * tuning["noise_w"]]
        return {"input": np.array([numbers], np.int64), "input_lengths": np.array([len(numbers)], np.int64),
                "scales": np.array(scales, np.float32)}

    def encode(self, phonemes: str, variety: float) -> Floats:
        """How many frames the encoder makes depends on the data, so ONNX Runtime runs this half."""
        model = onnx.load(self.model)
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(FRAMES, onnx.TensorProto.FLOAT, None))
        inputs = self.inputs(phonemes, variety)
        encoder = onnx.utils.Extractor(model).extract_model(list(inputs), [FRAMES])
        frames: Floats = onnxruntime.InferenceSession(encoder.SerializeToString()).run(None, inputs)[0]
        return frames

    def decode(self, frames: Floats) -> Floats:
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/frames.npy", frames)
            subprocess.run([LAMELLA, "run", self.model, "--from", FRAMES, "--input", f"{FRAMES}={folder}/frames.npy",
                            "-o", f"{folder}/samples.npy"], check=True)
            samples: Floats = np.load(f"{folder}/samples.npy").ravel()
        return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phonemes", nargs="?", default=GREETING, help="what to say, in IPA")
    parser.add_argument("-o", "--output", default="speech.wav")
    parser.add_argument("--variety", type=float, default=1, help="scales the voice's randomness; 0 turns it off")
    options = parser.parse_args()

    voice = Voice()
    samples = voice.decode(voice.encode(options.phonemes, options.variety))
    rate = voice.settings["audio"]["sample_rate"]
    with wave.open(options.output, "wb") as sound:
        sound.setnchannels(1)
        sound.setsampwidth(2)
        sound.setframerate(rate)
        sound.writeframes(np.round(samples * 32767).astype("<i2").tobytes())
    print(f"{options.output}: {len(samples) / rate:.1f} seconds")


if __name__ == "__main__":
    main()
