"""Scores a folder of Parquet files on every GPU, with Ray Data.

Each input of the model is the column of its name, and each output becomes a new column. Rows are
run in batches, so they must not depend on each other. It needs `pip install "ray[data]"`.
"""

import argparse
from pathlib import Path

import pyarrow as pa

import opweave
from opweave.serve import cluster


class Scorer:
    def __init__(self, model: Path) -> None:
        self.session = opweave.InferenceSession(model, providers=cluster.providers())

    def __call__(self, table: pa.Table) -> pa.Table:
        # Lists take the input's element type, where an array would have to have it.
        feed = {value.name: table[value.name].to_pylist() for value in self.session.get_inputs()}
        results = self.session.run(None, feed)
        for value, array in zip(self.session.get_outputs(), results, strict=True):
            table = table.append_column(value.name, pa.array(array.tolist()))
        return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["model", "source", "destination"]:
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--address", help="the Ray cluster to join, in place of a private Ray")
    arguments = parser.parse_args()

    cluster.connect(arguments.address)
    import ray

    workers, gpus = cluster.placement()
    scored = ray.data.read_parquet(str(arguments.source)).map_batches(
        Scorer,
        fn_constructor_args=[arguments.model],
        batch_format="pyarrow",
        batch_size=256,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=0,
        num_gpus=gpus,
    )
    scored.write_parquet(str(arguments.destination))


if __name__ == "__main__":
    main()
