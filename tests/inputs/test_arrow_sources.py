"""from_chunks on Parquet paths and Arrow streams gives the result of the frame in memory."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from pandas_fitstats.pipeline import chunks as merging
from tests.reference import assert_same

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

SUMMARY = {"by": ["region", "store"], "weights": "w", "totals": True, "ci": 0.9, "cluster": "day"}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("pandas_fitstats.inputs.arrow.CHUNK_ROWS", 250)
    monkeypatch.setattr("pandas_fitstats.inputs.parquet.CHUNK_ROWS", 250)
    monkeypatch.setattr("pandas_fitstats.inputs.parquet.CHUNK_VALUES", 0)


def as_file(frame, folder):
    frame.to_parquet(folder / "log.parquet", row_group_size=70)
    return str(folder / "log.parquet")


def as_folder(frame, folder):
    for part, rows in enumerate([frame[:0], frame[:100], frame[100:]]):
        rows.to_parquet(folder / f"{part}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def as_table(frame, _):
    table = pa.Table.from_pandas(frame)
    return pa.Table.from_batches(table.to_batches(37), table.schema)


def as_polars(frame, _):
    return pytest.importorskip("polars").from_pandas(frame)


def as_duckdb(frame, _):
    return pytest.importorskip("duckdb").connect().from_arrow(pa.Table.from_pandas(frame))


def as_batches(frame, _):
    return pa.Table.from_pandas(frame).to_batches(200)


def as_lazy_frame(frame, folder):
    return pytest.importorskip("polars").scan_parquet(as_file(frame, folder))


def as_dataset(frame, folder):
    return pytest.importorskip("pyarrow.dataset").dataset(as_file(frame, folder))


SOURCES = [
    as_file,
    as_folder,
    as_table,
    as_polars,
    as_duckdb,
    as_lazy_frame,
    as_dataset,
    as_batches,
]


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_result_of_the_frame_each_time(sales, tmp_path, source):
    sales.loc[::17, "p"] = np.nan
    sales["day"] = sales["day"].dt.as_unit("us")
    fits = from_chunks(source(sales, tmp_path)), sales.fit
    assert_same(*(fit.summary("y", ["p", "q"], **SUMMARY) for fit in fits))
    assert_same(*(fit.rolling("y", "p", window=7) for fit in fits))
    assert_same(*(fit.corr(by="store", sort=False) for fit in fits))


@pytest.mark.parametrize("source", SOURCES)
def test_only_the_named_columns_are_converted(sales, tmp_path, monkeypatch, source):
    seen, summarise = [], merging.summarise

    def watched(frame, *others):
        seen.append((sorted(frame.columns), len(frame) < 500))
        return summarise(frame, *others)

    monkeypatch.setattr(merging, "summarise", watched)
    chunks = from_chunks(source(sales, tmp_path))
    with pytest.raises(KeyError, match=r"by: there is no column 'stor'.*'store'"):
        chunks.r2("y", "p", by="stor")
    chunks.r2("y", "p", by="store")
    assert len(seen) > 1 and seen == [(["p", "store", "y"], True)] * len(seen)


@pytest.mark.parametrize("source", SOURCES[:-1])
def test_no_rows_act_as_an_empty_frame(sales, tmp_path, source):
    result = from_chunks(source(sales[:0], tmp_path)).r2("y", "p")
    assert result["reason"].tolist() == ["no_rows"]


@pytest.mark.parametrize("source", [as_file, as_table])
@pytest.mark.parametrize("name", ["day", None])
def test_an_index_that_pandas_wrote(sales, tmp_path, source, name):
    frame = sales.set_index("day").rename_axis(name)
    fits = from_chunks(source(frame, tmp_path)), frame.fit
    assert_same(*(fit.rolling("y", "p", window=7) for fit in fits))
    assert_same(*(fit.r2("y", "p", by=pd.Grouper(freq="W")) for fit in fits))
    assert_same(*(fit.r2("y", "p", by=name) for fit in fits))


@pytest.mark.parametrize("source", [as_file, as_table])
@pytest.mark.parametrize("labels", [[7, 8, 9], [("k", ""), ("v", "y"), ("v", "p")]])
def test_labels_that_are_no_text(sales, tmp_path, source, labels):
    frame = sales[["store", "y", "p"]].set_axis(pd.Index(labels), axis=1)
    key, actual, predicted = labels
    fits = from_chunks(source(frame, tmp_path)), frame.fit
    assert_same(*(fit.r2(actual, predicted, by=key) for fit in fits))


@pytest.mark.parametrize("dtype", [object, "string"])
def test_text_stays_text_whether_or_not_a_file_spells_it_out(sales, tmp_path, dtype):
    sales["day"] = sales["day"].dt.strftime("%Y-%m-%d")
    sales.loc[::11, "region"] = None
    sales = sales.astype({"day": dtype, "region": dtype})
    sales[:400].to_parquet(tmp_path / "a.parquet")
    sales[400:].to_parquet(tmp_path / "b.parquet", use_dictionary=False)
    sides = {"on": "day", "before": slice(None, "2024-03-20"), "after": "2024-04"}
    for path in (tmp_path, tmp_path / "a.parquet"):
        fits = from_chunks(path), pd.read_parquet(path).fit
        assert_same(*(fit.r2("y", "p", by="region", ci=0.9, cluster="day") for fit in fits))
        assert_same(*(fit.change("y", "p", by="region", sort=False, **sides) for fit in fits))


def test_the_names_of_folders_are_columns(sales, tmp_path):
    sales.loc[:20, "region"] = None
    sales.to_parquet(tmp_path, partition_cols=["region", "store"])
    result = from_chunks(tmp_path).r2("y", "p", by=["region", "store"])
    want = sales.fit.r2("y", "p", by=["region", "store"])
    assert_same(result.astype({"store": "int64"}), want)
    assert from_chunks(tmp_path).rmse("store", "store")["n"].item() == 600


def test_a_folder_above_the_path_is_no_column(sales, tmp_path):
    folder = tmp_path / "store=9"
    folder.mkdir()
    for path in (as_file(sales, folder), folder):
        assert_same(from_chunks(path).r2("y", "p", by="store"), sales.fit.r2("y", "p", by="store"))


@pytest.mark.parametrize("source", [as_file, as_folder, as_table])
def test_keys_of_other_types_keep_their_values_and_order(sales, tmp_path, source):
    keys = {
        "size": pd.Categorical.from_codes(sales["store"], list("fedcba"), ordered=True),
        "date": sales["day"].dt.date,
        "local": sales["day"].dt.tz_localize("Asia/Tokyo"),
        "month": sales["day"].dt.to_period("M"),
        "nullable": sales["store"].astype("Int8").mask(sales["store"] == 2),
    }
    frame = sales.assign(**keys).sort_values("store", ignore_index=True)
    chunks = from_chunks(source(frame, tmp_path))
    for key in keys:
        assert_same(chunks.r2("y", "p", by=key), frame.fit.r2("y", "p", by=key))


def test_each_file_keeps_its_own_types(tmp_path):
    pd.DataFrame({"y": [1, 2], "p": [None, None]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"y": [0.5], "p": [2.75]}).to_parquet(tmp_path / "b.parquet")
    result = from_chunks(tmp_path).rmse("y", "p")
    assert result.loc[0, ["value", "n", "n_dropped"]].tolist() == [2.25, 1, 2]

    pd.DataFrame({"y": [1.0]}).to_parquet(tmp_path / "c.parquet")
    with pytest.raises(KeyError, match=r"In the file .*c\.parquet, predicted: there is no column"):
        from_chunks(tmp_path).rmse("y", "p")


def test_large_ids_beside_a_gap_and_decimals_stay_exact(tmp_path):
    ids = [2**62 + 1, 2**62 + 2, None]
    table = pa.table({"k": ids, "y": [Decimal("0.25")] * 3, "p": [1, 2, 3], "unused": [[1]] * 3})
    parquet.write_table(table, tmp_path / "ids.parquet")
    for source in (table, tmp_path):
        result = from_chunks(source).rmse("y", "p", by="k")
        assert result["k"].tolist()[:2] == ids[:2]
        assert result["value"].tolist() == [0.75, 1.75, 2.75]
        with pytest.raises(ValueError, match="float64 would round"):
            from_chunks(source).rmse("k", "p")


def test_a_reader_of_batches_is_used_once(sales):
    reader = pa.Table.from_pandas(sales).to_reader(100)
    assert from_chunks(reader).corr()["n"].unique().tolist() == [600]
    with pytest.raises(ValueError, match="already used"):
        from_chunks(reader).r2("y", "p")


@pytest.mark.parametrize("given", [lambda reader: reader, lambda reader: [reader]])
def test_a_stream_that_was_read_elsewhere_raises(sales, given):
    reader = pa.Table.from_pandas(sales).to_reader(100)
    reader.read_all()
    with pytest.raises(ValueError, match="already used"):
        from_chunks(given(reader)).r2("y", "p")


def test_a_stream_that_is_no_iterator_may_be_spent_too(sales):
    class Stream:
        __arrow_c_stream__ = pa.Table.from_pandas(sales).to_reader(100).__arrow_c_stream__

    chunks = from_chunks(Stream())
    assert chunks.r2("y", "p")["n"].item() == 600
    with pytest.raises(ValueError, match="already used"):
        chunks.r2("y", "p")


def test_the_batches_of_a_lazy_frame(sales):
    batches = as_polars(sales, None).lazy().collect_batches()
    assert_same(from_chunks(batches).r2("y", "p"), sales.fit.r2("y", "p"))


def by_pandas(frame, folder):
    frame.to_parquet(folder, partition_cols=["key"])


def by_polars(frame, folder):
    as_polars(frame, None).write_parquet(folder, partition_by="key")


def by_duckdb(frame, folder):
    as_duckdb(frame, None).to_parquet(str(folder), partition_by=["key"], overwrite=True)


def by_pyarrow(frame, folder):
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    parquet.write_to_dataset(table, folder, ["key"])


def scores_by_key(folder, writer, key):
    writer(pd.DataFrame({"key": key, "y": 0.0, "p": [1.0, 3, 5]}), folder)
    scores = from_chunks(folder).score("y", "p", by="key", metric="mae")
    assert scores.tolist() == [1, 3, 5]
    return [None if pd.isna(label) else label for label in scores.index]


@pytest.mark.parametrize("writer", [by_pandas, by_polars, by_duckdb, by_pyarrow])
@pytest.mark.parametrize(
    "key",
    [
        ["007", "07", "7"],
        ["1.1", "1.10", "1.2"],
        ["", "a/b c=%é", None],
        [-9, 10, 2**62 + 1],
        [0.5, 2.0, 10.0],
        pd.array([False, True, None]),
        pd.array([9, 10, None]),
        [dt.date(2024, 1, 9), dt.date(2024, 1, 10), None],
    ],
    ids=["zeros", "versions", "signs", "integers", "floats", "booleans", "gap", "dates"],
)
def test_a_partitions_key_keeps_its_value(tmp_path, writer, key):
    assert scores_by_key(tmp_path, writer, key) == [None if pd.isna(x) else x for x in key]


@pytest.mark.parametrize("writer", [by_pandas, by_polars])
@pytest.mark.parametrize(
    "key",
    [
        ["10", "11", "9"],
        ["2024-01-09", "2024-01-10", "2024-01-11"],
        np.array([1, 2, 2**63 + 1], "uint64"),
        [Decimal("1.50"), Decimal("2.00"), Decimal("10.25")],
        pd.date_range("2024-01-01", periods=3, freq="1500ms"),
        pd.date_range("2024-03-30", periods=3, tz="CET"),
    ],
    ids=["digits", "dates as text", "unsigned", "decimals", "times", "zoned"],
)
def test_a_partitions_key_has_the_type_that_its_files_give(tmp_path, writer, key):
    assert scores_by_key(tmp_path, writer, key) == list(key)


@pytest.mark.parametrize("writer", [by_pandas, by_polars, by_duckdb, by_pyarrow])
@pytest.mark.parametrize("form", [lambda day: day.dt.date, lambda day: day.astype(str), pd.Series])
def test_folders_of_days_are_times(sales, tmp_path, writer, form):
    sales = sales[sales["day"] < "2024-03-13"]
    writer(sales.assign(key=form(sales["day"])), tmp_path)
    got, want = from_chunks(tmp_path), sales.fit
    np.testing.assert_allclose(
        got.rolling("y", "p", on="key", window=3)["value"],
        want.rolling("y", "p", on="day", window=3)["value"],
    )
    assert_same(
        *(fit.r2("y", "p", ci=0.9, cluster=key) for fit, key in [(got, "key"), (want, "day")])
    )


def test_a_key_that_later_files_give_as_text_is_text(tmp_path):
    by_pandas(pd.DataFrame({"key": [7], "y": 0.0, "p": 1.0}), tmp_path)
    by_pandas(pd.DataFrame({"key": ["70a"], "y": 0.0, "p": 3.0}), tmp_path)
    scores = from_chunks(tmp_path).score("y", "p", by="key", metric="mae")
    assert scores.to_dict() == {"7": 1, "70a": 3}


@pytest.mark.parametrize("source", [as_file, as_folder, as_table, as_batches])
@pytest.mark.parametrize("name", ["step", None])
@pytest.mark.parametrize("labels", [range(600), range(1205, 5, -2)])
def test_a_saved_range_runs_on_across_chunks(sales, tmp_path, source, name, labels):
    frame = sales.set_axis(pd.RangeIndex(labels, name=name))
    fits = from_chunks(source(frame, tmp_path)), frame.fit
    assert_same(*(fit.rmse("y", "p", by=name or pd.Grouper(level=0)) for fit in fits))


def test_a_saved_range_that_no_longer_fits_the_rows_is_refused(sales, tmp_path):
    frame = sales.rename_axis("step").assign(key=sales["store"])
    by_pandas(frame, tmp_path)
    for source in (tmp_path, pa.Table.from_pandas(frame)[10:]):
        assert from_chunks(source).r2("y", "p")["n"].item() >= 590
        with pytest.raises(ValueError, match="index=True"):
            from_chunks(source).r2("y", "p", by="step")


def test_types_of_polars_and_duckdb(tmp_path):
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    keys = {"text": pl.String, "kind": pl.Categorical, "size": pl.Enum(["a", "b"])}
    frame = pl.DataFrame({"y": [0, 0], "p": [1, 3]}).with_columns(
        **{name: pl.Series(["a", "b"], dtype=dtype) for name, dtype in keys.items()}
    )
    frame.write_parquet(tmp_path / "a.parquet")
    query = duckdb.sql("""
        SELECT y, p, k AS text, k AS kind, k::ENUM('a', 'b') AS size
        FROM (VALUES (0, 1, 'a'), (0, 3, 'b')) AS t(y, p, k)
    """)
    for source in (frame, frame.lazy(), tmp_path, query):
        for key in keys:
            scores = from_chunks(source).score("y", "p", by=key, metric="mae")
            assert scores.to_dict() == {"a": 1, "b": 3}


def test_a_column_that_no_call_names_cannot_block_it(tmp_path):
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    frame = pd.DataFrame({"y": [0.0, 1], "p": [1.0, 4], "odd": [1, 2]})
    table = pa.Table.from_pandas(frame)
    unknown = table.schema.metadata[b"pandas"].replace(b'_type": "int64"', b'_type": "pint[m]"')
    parquet.write_table(table.replace_schema_metadata({"pandas": unknown}), tmp_path / "a.parquet")
    wide = pl.from_pandas(frame).cast({"odd": pl.Int128}).with_columns(tags=pl.lit(["a"]))
    query = duckdb.from_df(frame).project("y, p, CAST('x' || odd AS INTEGER) AS odd")
    for source in (tmp_path, wide, wide.lazy(), [wide], query):
        assert from_chunks(source).score("y", "p", metric="mae") == 2
    with pytest.raises(TypeError, match=r"odd.*Int128"):
        from_chunks(wide).r2("y", "odd")
    wide.write_parquet(tmp_path / "a.parquet")
    with pytest.raises(TypeError, match=r"a\.parquet.*scan_parquet"):
        from_chunks(tmp_path)


@pytest.mark.parametrize("name", ["README.md", "z.parquet"])
@pytest.mark.parametrize(
    ("text", "fault"), [("", "is empty"), ("# Sales by day", "is not Parquet")]
)
def test_another_file_in_the_folder_is_named(sales, tmp_path, name, text, fault):
    as_file(sales, tmp_path)
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name} {fault}.*Move it out of the folder") as error:
        from_chunks(tmp_path).r2("y", "p")
    assert "read_csv" not in str(error.value)
    (tmp_path / name).rename(tmp_path / f"_{name}")
    assert from_chunks(tmp_path).r2("y", "p")["n"].item() == 600


def test_an_error_in_one_file_stops_the_reading_of_the_others(sales, tmp_path, monkeypatch):
    read, summarise = [], merging.summarise
    monkeypatch.setattr(merging, "summarise", lambda *given: read.append(1) or summarise(*given))
    sales.assign(y="none").to_parquet(tmp_path / "a.parquet")
    pd.concat([sales] * 100).to_parquet(tmp_path / "b.parquet", row_group_size=300)
    with pytest.raises(TypeError, match=r"a\.parquet, actual"):
        from_chunks(tmp_path).r2("y", "p")
    assert len(read) < 200


def test_the_count_of_threads_changes_no_bit(sales, tmp_path, monkeypatch):
    monkeypatch.setattr("pandas_fitstats.inputs.parquet.CHUNK_ROWS", 10)
    sales.to_parquet(tmp_path / "log.parquet", row_group_size=20)
    shared = from_chunks(tmp_path).r2("y", "p", by="store", sort=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert from_chunks(tmp_path).r2("y", "p", by="store", sort=False).equals(shared)


def test_what_is_no_local_parquet_or_table_is_refused(sales, tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no Parquet file"):
        from_chunks(tmp_path)
    path = as_file(sales, tmp_path)
    for wrong in ("", tmp_path / "absent", tmp_path / "*.parquet", f"file://{path}"):
        with pytest.raises(FileNotFoundError, match="one local path"):
            from_chunks(wrong)
    sales.to_csv(tmp_path / "z.csv")
    with pytest.raises(ValueError, match=r"z\.csv.*read_csv"):
        from_chunks(tmp_path / "z.csv")
    with pytest.raises(ValueError, match=r"z\.csv.*read_csv"):
        from_chunks(tmp_path).r2("y", "p")
    with pytest.raises(TypeError, match="a table with named columns"):
        from_chunks(pa.chunked_array([[1, 2]])).r2("y", "p")
