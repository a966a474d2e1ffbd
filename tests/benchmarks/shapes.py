"""The grid of inputs: one base case, and cases that each change one thing."""

import uuid
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

START = np.datetime64("2020-01-01", "us")


@dataclass(frozen=True)
class Shape:
    groups: int = 1000
    key: str = "integers"
    order: str = "random"
    values: str = "float64"
    missing: float = 0
    weighted: bool = True
    models: int = 1
    method: str = "summary"
    through_groupby: bool = False


GRID = {
    "no key": Shape(groups=0),
    "5 groups": Shape(groups=5),
    "1,000 integer keys (base)": Shape(),
    "100,000 groups": Shape(groups=100_000),
    "1,000,000 groups": Shape(groups=1_000_000),
    **{
        key: Shape(key=key)
        for key in [
            "categories",
            "sparse integers",
            "Arrow text",
            "Arrow UUIDs",
            "Python text",
            "Python UUIDs",
            "unshared Python text",
            "dates",
            "daily Grouper",
            "two keys",
            "three keys",
        ]
    },
    "sorted keys": Shape(order="sorted"),
    "skewed keys": Shape(order="skewed"),
    "float32": Shape(values="float32"),
    "int64": Shape(values="int64"),
    "nullable": Shape(values="Float64"),
    "Arrow values": Shape(values="float64[pyarrow]"),
    "20% NaN": Shape(missing=0.2),
    "nullable, 20% missing": Shape(values="Float64", missing=0.2),
    "Arrow, 20% missing": Shape(values="float64[pyarrow]", missing=0.2),
    "unweighted": Shape(weighted=False),
    "five models": Shape(models=5),
    "r2 alone": Shape(method="r2"),
    "groupby().fit": Shape(through_groupby=True),
}

# These change several things at once.
MIXED = {
    "no key, r2, unweighted": Shape(groups=0, method="r2", weighted=False),
    "no key, five models, NaN": Shape(groups=0, models=5, missing=0.05),
    "37 skewed texts, float32": Shape(37, "Arrow text", "skewed", "float32"),
    "30,000 UUIDs, r2": Shape(30_000, "Arrow UUIDs", method="r2"),
    "300,000 sparse integers": Shape(300_000, "sparse integers", weighted=False),
    "200,000 texts": Shape(200_000, "Arrow text"),
    "50,000 sorted pairs, Int64": Shape(50_000, "two keys", "sorted", "Int64", 0.1),
    "3,000 names of uneven length": Shape(3000, "Arrow names", "skewed"),
    "sorted runs of 40 rows": Shape(250_000, order="sorted"),
    "50,000 unshared texts": Shape(50_000, "unshared Python text"),
    "text and date, two models": Shape(20_000, "text and date", models=2),
}


def drawn(seed, count=16):
    """Draw shapes at random. With a fresh seed, no code was tuned to them."""
    rng, shapes = np.random.default_rng(seed), {}
    keys = sorted({shape.key for shape in (GRID | MIXED).values()})
    values = sorted({shape.values for shape in (GRID | MIXED).values()})
    while len(shapes) < count:
        key = str(rng.choice(keys))
        most = 20_000 if key in ("dates", "daily Grouper") else 1_000_000
        shape = Shape(
            groups=int(float(f"{np.exp(rng.uniform(np.log(5), np.log(most))):.2g}")),
            key=key,
            order=str(rng.choice(["random", "sorted", "skewed"])),
            values=str(rng.choice(values)),
            weighted=bool(rng.integers(2)),
            models=int(rng.choice([1, 1, 2, 5])),
            method=str(rng.choice(["r2", "summary"])),
        )
        if shape.values != "int64" and rng.integers(2):
            shape = replace(shape, missing=0.1)
        name = f"{key} ({shape.groups:,}, {shape.order}), {shape.method} of {shape.models}"
        name += f" {shape.values}" + ", weighted" * shape.weighted + ", gaps" * bool(shape.missing)
        shapes[name] = shape
    return shapes


def make(shape, rows, seed=0):
    """Give a frame, its ``by`` and its prediction columns. The actual is y and the weight w."""
    rng = np.random.default_rng(seed)
    y = rng.normal(100, 20, rows)
    models = [f"p{i}" for i in range(shape.models)]
    columns = {"y": y} | {name: y + rng.normal(1, 8, rows) for name in models}
    if shape.weighted:
        columns["w"] = rng.uniform(1, 10, rows)
    frame = pd.DataFrame(columns)
    frame = (frame.round() if "int" in shape.values.lower() else frame).astype(shape.values)
    if shape.missing:
        frame["y"] = frame["y"].mask(rng.random(rows) < shape.missing)
    if not shape.groups:
        return frame, [], models

    groups = min(shape.groups, rows // 10)
    if shape.order == "skewed":
        share = 1 / np.arange(1, groups + 1)
        codes = rng.choice(groups, rows, p=share / share.sum())
    else:
        codes = rng.integers(0, groups, rows)
    keys = _keys(shape.key, np.sort(codes) if shape.order == "sorted" else codes, groups, rng)
    by = [pd.Grouper(key="a", freq="D")] if shape.key == "daily Grouper" else list(keys)
    return frame.assign(**keys), by, models


def _keys(kind, codes, groups, rng):
    def texts(index):
        if "UUID" in kind:
            names = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(groups)]
        elif "names" in kind:
            names = [rng.bytes(12).hex()[: rng.integers(1, 20)] + str(i) for i in range(groups)]
        else:
            names = [f"s{i}" for i in range(groups)]
        return np.array(names, object)[index]

    def days(index):
        return START + index * np.timedelta64(1, "D")

    arrow = pd.StringDtype("pyarrow")
    match kind:
        case "integers":
            return {"a": codes}
        case "categories":
            return {"a": pd.Categorical(texts(codes))}
        case "sparse integers":
            return {"a": rng.integers(-(2**62), 2**62, groups)[codes]}
        case "Arrow text" | "Arrow UUIDs" | "Arrow names":
            return {"a": pd.array(texts(codes), arrow)}
        case "Python text" | "Python UUIDs":
            return {"a": pd.Series(texts(codes), dtype=object)}
        case "unshared Python text":
            return {"a": pd.Series([f"s{i}" for i in codes.tolist()], dtype=object)}
        case "dates":
            return {"a": days(codes)}
        case "daily Grouper":
            return {"a": days(codes) + rng.integers(0, 86_400, len(codes)).astype("m8[s]")}
        case "two keys":
            return {"a": codes // 25, "b": codes % 25}
        case "three keys":
            return {
                "a": codes // 100,
                "b": pd.Categorical(texts(codes // 10 % 10)),
                "c": codes % 10,
            }
        case "text and date":
            return {"a": pd.array(texts(codes // 400), arrow), "b": days(codes % 400)}
    raise ValueError(kind)
