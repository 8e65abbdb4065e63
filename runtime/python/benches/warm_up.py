"""What a shape that is new to a session costs beyond its repeat, for MiniLM.

    python runtime/python/benches/warm_up.py [MODEL] [--cold [--pause MS] [--no-ahead]]

Turn the driver's shader cache off, with `__GL_SHADER_DISK_CACHE=0` or
`MESA_SHADER_CACHE_DISABLE=true`. The exit status is 1 if a shape stalls after `warm_up`.
"""

import argparse
import sys
import time

import numpy as np
from huggingface_hub import hf_hub_download

import opweave

BUDGET_MILLISECONDS = 2
# More than planning takes, and less than compiling.
LONG_MILLISECONDS = 20


def milliseconds(session: opweave.InferenceSession, shape: tuple[int, int]) -> float:
    feed = {value.name: np.ones(shape, np.int64) for value in session.get_inputs()}
    start = time.perf_counter()
    session.run(None, feed)
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times shapes that are new to a session.")
    parser.add_argument("model", nargs="?", help="an encoder of [batch, length] tokens")
    parser.add_argument("--batch", type=int, default=32, help="the largest")
    parser.add_argument("--length", type=int, default=256, help="the largest")
    parser.add_argument("--shapes", type=int, default=200)
    parser.add_argument("--cold", action="store_true", help="leave out the warm-up")
    parser.add_argument("--pause", type=float, default=0, help="milliseconds between requests")
    parser.add_argument("--no-ahead", action="store_true", help="compile only what a run needs")
    args = parser.parse_args()

    model = args.model or hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    options = opweave.SessionOptions()
    if args.no_ahead:
        options.add_session_config_entry("opweave.compile_ahead", "0")
    session = opweave.InferenceSession(model, options)
    if not args.cold:
        example = {value.name: np.ones((1, 1), np.int64) for value in session.get_inputs()}
        batch, length = map(str, session.get_inputs()[0].shape)
        start = time.perf_counter()
        session.warm_up(
            example, {batch: range(1, args.batch + 1), length: range(1, args.length + 1)}
        )
        print(f"warm_up took {time.perf_counter() - start:.1f} s")

    sizes = np.random.default_rng(0).integers(
        1, [args.batch + 1, args.length + 1], (args.shapes, 2)
    )
    shapes = [(int(batch), int(length)) for batch, length in sizes]
    extra = []
    for shape in shapes:
        extra.append(milliseconds(session, shape) - milliseconds(session, shape))
        time.sleep(args.pause / 1e3)
    stalls = [
        (shape, ms) for shape, ms in zip(shapes, extra, strict=True) if ms > BUDGET_MILLISECONDS
    ]
    print(f"beyond the repeat: median {np.median(extra):.2f} ms, most {max(extra):.2f} ms")
    print(f"{len(stalls)} of {len(shapes)} shapes are over {BUDGET_MILLISECONDS} ms")
    long = {number: ms for number, ms in enumerate(extra, 1) if ms > LONG_MILLISECONDS}
    print(f"requests over {LONG_MILLISECONDS} ms: {list(long)}, {sum(long.values()):.0f} ms in all")
    if stalls and not args.cold:
        sys.exit(", ".join(f"{shape}: {ms:.1f} ms" for shape, ms in stalls))


if __name__ == "__main__":
    main()
