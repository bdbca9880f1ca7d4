"""CPU time of the dataset readers, checks included, as a ratio to the bare library call on one core.

python benchmarks/reading.py [csv] [formats]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import wfdb
from PIL import Image
from pyarrow import csv as arrow_csv
from scipy import io

from common import data_folder, header, row
from evosift import make

rng = np.random.default_rng(0)


def numbers(n_rows, n_columns):
    X = rng.normal(size=(n_rows, n_columns)).round(6)
    return pd.DataFrame(X).add_prefix("x").assign(label=rng.choice(["sick", "well"], n_rows))


def compare(label, name, path, bare):
    def seconds(call):
        start = time.process_time()
        call()
        return time.process_time() - start

    calls = partial(bare, path), partial(make, "dataset", name, path=path)
    theirs, ours = np.min([[seconds(call) for call in calls] for _ in range(3)], axis=0)
    row(label, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}")


def csv(folder):
    """Files of 200 MB, against `pandas.read_csv`."""
    path = folder / "table.csv"

    def save(frame, separator=",", decimal="."):
        # pandas would take minutes to write them.
        table = pa.Table.from_pandas(frame, preserve_index=False)
        arrow_csv.write_csv(table, path, arrow_csv.WriteOptions(delimiter=separator, quoting_style="none"))
        path.write_bytes(path.read_bytes().replace(b".", decimal.encode()))
        return path

    frame = numbers(213_000, 100)
    compare("CSV, 100 number columns", "table", save(frame), pd.read_csv)
    compare(
        "The same with ; and decimal commas", "table", save(frame, ";", ","), partial(pd.read_csv, sep=";", decimal=",")
    )
    frame = numbers(435_000, 45)
    frame.iloc[::7, :10] = np.nan
    for i in range(4):
        frame.insert(0, f"word{i}", rng.choice(["north", "south", "east", "west"], len(frame)))
    frame.insert(0, "id", np.arange(len(frame)))
    compare("CSV with an id, text, gaps and 5% copies", "table", save(pd.concat([frame, frame[::20]])), pd.read_csv)
    compare("CSV, 20,000 number columns", "table", save(numbers(1_064, 20_000)), pd.read_csv)


def formats(folder):
    """Each other format, against the library that reads it."""
    for shape in (100_000, 256), (200, 100_000):
        np.savez(folder / "a.npz", X=rng.normal(size=shape), y=rng.integers(3, size=shape[0]))
        for name in ("table", "signals"):
            compare(f".npz, {shape[0]:,} x {shape[1]:,}, as {name}", name, folder / "a.npz", lambda p: dict(np.load(p)))
    frame = numbers(100_000, 256)
    frame.to_parquet(folder / "a.parquet")
    compare("Parquet, 100,000 x 256", "table", folder / "a.parquet", pd.read_parquet)
    frame = numbers(10_000, 100)
    frame[:2000].to_excel(folder / "a.xlsx", index=False)
    compare("Excel, 2,000 x 100", "table", folder / "a.xlsx", partial(pd.read_excel, engine="calamine"))
    attributes = "".join(f"@attribute x{i} numeric\n" for i in range(100)) + "@attribute class {sick,well}\n"
    (folder / "a.arff").write_text(f"@relation a\n{attributes}@data\n{frame.to_csv(index=False, header=False)}")
    compare("ARFF, 10,000 x 100 (SciPy)", "table", folder / "a.arff", io.arff.loadarff)
    for i in range(12):
        (folder / f"photos/{i % 2}").mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype=np.uint8)).resize((4000, 3000))
        photo.save(folder / f"photos/{i % 2}/{i}.jpg")
    compare("12 photographs of 12 megapixels", "images", folder / "photos", partial(resized, size=(128, 96)))
    compare("400 faces", "orl", data_folder() / "orl", partial(resized, size=(92, 112)))
    compare("MIT-BIH (wfdb, which cuts no beats)", "mitbih", data_folder() / "mitdb", records)


def resized(folder, size):
    return np.array([Image.open(file).resize(size, Image.Resampling.BILINEAR) for file in folder.glob("*/*")], float)


def records(folder):
    for marks in folder.glob("*.atr"):
        wfdb.read_record(marks.with_suffix(".hea"), layout="uniform", channels=[0], kind="digital")
        wfdb.read_annotations(marks)


if __name__ == "__main__":
    header("Input", "Bare call, s", "evosift, s", "Ratio")
    for part in sys.argv[1:] or ["csv", "formats"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"csv": csv, "formats": formats}[part](Path(scratch))
