"""Runs a model over a folder of .npy files on Ray Data, and writes each result under the same name."""

import argparse
import io
from pathlib import Path

import numpy as np
import ray

import lamella


class Worker:
    """Ray makes one in each worker process, and it compiles the model for the CPU that it finds itself on."""

    def __init__(self, model: str, threads: int, results: Path) -> None:
        self.model = lamella.compile(model, threads=threads)
        self.results = results

    def __call__(self, files: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        # The samples of a batch go through the model together.
        samples = np.stack([np.load(io.BytesIO(contents)) for contents in files["bytes"]])
        for path, result in zip(files["path"], self.model(samples), strict=True):
            np.save(self.results / Path(path).name, result)
        return {"path": files["path"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="with one input and one output, and a named batch dimension")
    parser.add_argument("samples", type=Path, help="a folder with one sample in each .npy file, all of one shape")
    parser.add_argument("results", type=Path, help="a folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    parser.add_argument("--batch", type=int, default=8)
    options = parser.parse_args()

    results = options.results.resolve()
    if results == options.samples.resolve():
        parser.error("the results would replace the samples")
    results.mkdir(parents=True, exist_ok=True)
    files = ray.data.read_binary_files(str(options.samples.resolve()), include_paths=True, file_extensions=["npy"])
    done = files.map_batches(
        Worker,
        fn_constructor_args=(str(options.model.resolve()), options.threads, results),
        batch_size=options.batch,
        num_cpus=options.threads,
        compute=ray.data.ActorPoolStrategy(size=options.workers),
    )
    print(f"{done.materialize().count()} results in {results}")


if __name__ == "__main__":
    main()
