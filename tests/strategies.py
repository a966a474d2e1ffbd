"""Hypothesis strategies for frames that are hard to sum."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
_scales = st.sampled_from([1.0, 1.0, 1e-3, 1e9, 1e-100, 1e-170, 1e-310, 1e150, 1e170, 1e290])


@st.composite
def hard_group(draw, weighted):
    rng, n = draw(seeds), draw(st.sampled_from([1, 2, 3, 5, 12, 30, 150]))
    y = rng.normal(size=n).round(draw(st.sampled_from([0, 1, 15])))
    p = y * draw(st.sampled_from([1, 1, 0, -3])) + rng.normal(size=n) * draw(
        st.sampled_from([0, 1e-9, 1])
    )
    y *= draw(st.sampled_from([1, 1, 1, 0]))
    offset, scale = draw(st.sampled_from([0, 0.7, 1e6, -3e12, 4e15])), draw(_scales)
    p_scale = draw(st.just(scale) | st.just(scale) | _scales)
    columns = {"y": (y + offset) * scale, "p": (p + offset) * p_scale}
    if weighted:
        with np.errstate(all="ignore"):
            columns["w"] = rng.lognormal(0, draw(st.sampled_from([0, 1, 30])), n) * draw(_scales)
    oddities = st.sampled_from([np.nan, np.nan, 0.0, 0.0, 1e11, 1e-30, 1.7e308, -1.0, np.inf])
    changes = st.tuples(
        st.sampled_from(sorted(columns)), st.just(0) | st.integers(0, n - 1), oddities
    )
    for name, row, value in draw(st.lists(changes, max_size=3)):
        columns[name][row] = value
    return pd.DataFrame(columns)


@st.composite
def hard_frames(draw):
    """Columns g, y, p and perhaps w. Each group has its own offset and magnitudes."""
    groups = draw(st.lists(hard_group(draw(st.booleans())), min_size=1, max_size=4))
    frame = pd.concat([rows.assign(g=g) for g, rows in enumerate(groups)], ignore_index=True)
    return frame.sample(frac=1, random_state=draw(seeds)) if draw(st.booleans()) else frame


@st.composite
def panels(draw):
    """Plain numbers with gaps: keys a and b, a cluster c, and y, p, q and w."""
    rng, n = draw(seeds), draw(st.integers(1, 70))
    y = rng.normal(size=n) + draw(st.sampled_from([0, 1e3]))
    frame = pd.DataFrame(
        {
            "a": rng.choice(["x", "y", "z"][: draw(st.integers(1, 3))], n),
            "b": rng.integers(0, draw(st.integers(1, 3)), n),
            "c": rng.integers(0, 9, n),
            "y": y,
            "p": y + rng.normal(0.2, 0.5, n),
            "q": y + rng.normal(0, 0.7, n),
            "w": rng.integers(0, 5, n).astype(float),
        }
    )
    for name in draw(st.sets(st.sampled_from(["a", "y", "p", "q", "w"]))):
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame


def split(frame, cuts):
    """Cut a frame at these shares of its length. Some parts may be empty."""
    bounds = [0, *sorted(round(cut * len(frame)) for cut in cuts), len(frame)]
    return [frame.iloc[bounds[i] : bounds[i + 1]] for i in range(len(bounds) - 1)]


cuts = st.lists(st.floats(0, 1), max_size=6)


def weights_of(frame):
    return "w" if "w" in frame else None


def with_times(panel):
    return panel.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(panel["c"] * 31, "h"))


# Methods and options for a panel with times, which every front end must answer alike.
calls = st.sampled_from(
    [
        ("summary", {"baseline": "q"}),
        ("explain", {"missing": "pairwise"}),
        ("summary", {"ci": 0.9, "cluster": "c"}),
        ("summary", {"ci": 0.9, "cluster": ["c", "a"]}),
        ("compare", {"baseline": "q", "cluster": "c"}),
        ("rolling", {"on": "t", "window": 3, "every": "2D", "ci": 0.9}),
    ]
)
groupings = st.fixed_dictionaries(
    {
        "by": st.sampled_from([None, "a", ["b", "a"], ["a", pd.Grouper(key="t", freq="3D")]]),
        "weights": st.sampled_from([None, "w"]),
        **dict.fromkeys(["sort", "dropna", "totals"], st.booleans()),
    }
)
