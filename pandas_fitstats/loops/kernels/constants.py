"""What the kernels and their callers agree on."""

PREFIX = "pandas_fitstats_"  # of a kernel's symbol

BATCH = 128  # rows that stay in the first-level cache between the steps of a kernel

# While all values are within these sizes, no built-in term over- or underflows.
TINY, HUGE = 2.0**-160, 2.0**160
ACTUAL, WEIGHTS, PREDICTIONS = 1, 2, 4  # bits that stand for columns

# A group's record has the sums and largest values of a Layout from its place on. Before that
# come two integers, then the actual's anchor, then the predictions' anchors.
USABLE_AT, DROPPED_AT, ANCHORS_AT = -1, -2, -3
FAULTS_SHIFT = 56  # the faults are kept above the count of dropped rows

# The types that a column may have. The odd ones take four bytes.
FLOAT64, FLOAT32, INT64, INT32, ABSENT = range(5)

# What add_rows reports, by position.
MET_EXTREME, MET_INFINITE_PREDICTION, LONGEST_CHAIN = range(3)

# A CPython str is a header that ends with its type, then a length, a hash and flags.
TYPE_AT, LENGTH_AT, FLAGS_AT = (object.__basicsize__ + at for at in (-8, 0, 16))
ASCII_AT, OTHER_AT = ((letter * 2).__sizeof__() - 3 for letter in "aé")  # the characters
COMPACT, ASCII = 1 << 5, 1 << 6  # the three bits below these are a character's width
