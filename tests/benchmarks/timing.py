"""Timing calls against each other, and printing the results as Markdown."""

import time


def best_times(calls, rounds=5, at_least=0.3):
    """Give each call's best time in seconds. The calls take turns, so noise hits them alike."""
    from pandas_fitstats.keys.hashing import forget  # others time the import of the package

    best = dict.fromkeys(calls, float("inf"))
    started, done = time.perf_counter(), 0
    while done < rounds or time.perf_counter() - started < at_least:
        for name, call in calls.items():
            forget()  # so that each call hashes its keys, as the first on a frame does
            start = time.perf_counter()
            call()
            best[name] = min(best[name], time.perf_counter() - start)
        done += 1
    return best


def best_against(ours, peers, rounds):
    """Time each peer once, and then those that may be the fastest in turns with ``ours``."""
    first = best_times(peers, rounds=1, at_least=0)
    close = {name: peers[name] for name in peers if first[name] < 2 * min(first.values())}
    again = best_times(ours | close, rounds, at_least=0.2)
    return first | {name: min(time, first.get(name, time)) for name, time in again.items()}


def ms(seconds):
    value = seconds * 1e3
    return f"{value:,.{0 if value >= 20 else 1 if value >= 2 else 2}f}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row("---", *["--:"] * (len(names) - 1))
