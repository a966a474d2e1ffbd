"""Small frames whose scores tell which rows a group has, and the following of advice."""

import re

import numpy as np
import pandas as pd


def numbered(**keys):
    """Give each row its number, from 1, as its error. A group's sse then tells its rows."""
    frame = pd.DataFrame(keys)
    return frame.assign(y=0.0, p=np.arange(1.0, len(frame) + 1))


def sse(fit, **options):
    return fit.summary("y", "p", metrics="sse", **options)


def advised(message, start):
    """Cut out of a message the first call that starts so, with any calls chained to it."""
    text = str(message)[str(message).index(start) :]
    for end in re.finditer(r"[)\]](?![(\[]|\.\w)", text):
        try:
            return compile(text[: end.end()], "advice", "eval")
        except SyntaxError:
            continue
    raise AssertionError(f"no code in {message}")


def follow(message, start, **names):
    return eval(advised(message, start), {"pd": pd, **names})
