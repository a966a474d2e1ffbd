"""from_chunks on Parquet paths and Arrow streams gives the result of the frame in memory."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pandas_fitstats import from_chunks
from tests.reference import assert_same

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

SUMMARY = {"by": ["region", "store"], "weights": "w", "totals": True, "ci": 0.9, "cluster": "day"}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("pandas_fitstats.inputs.arrow.CHUNK_ROWS", 250)
    monkeypatch.setattr("pandas_fitstats.inputs.parquet.CHUNK_ROWS", 250)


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


SOURCES = [as_file, as_folder, as_table, as_polars, as_duckdb, as_batches]


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_result_of_the_frame_each_time(sales, tmp_path, source):
    sales.loc[::17, "p"] = np.nan
    sales["day"] = sales["day"].dt.as_unit("us")
    fits = from_chunks(source(sales, tmp_path)), sales.fit
    assert_same(*(fit.summary("y", ["p", "q"], **SUMMARY) for fit in fits))
    assert_same(*(fit.rolling("y", "p", on="day", window=7) for fit in fits))
    assert_same(*(fit.corr(by="store", sort=False) for fit in fits))


@pytest.mark.parametrize("source", SOURCES)
def test_only_the_named_columns_are_converted(sales, tmp_path, monkeypatch, source):
    from pandas_fitstats.pipeline import chunks as merging

    seen, summarise = [], merging.summarise

    def watched(frame, plan, name):
        seen.append((sorted(frame.columns), len(frame) <= 250))
        return summarise(frame, plan, name)

    monkeypatch.setattr(merging, "summarise", watched)
    chunks = from_chunks(source(sales, tmp_path))
    with pytest.raises(KeyError, match=r"by: there is no column 'stor'.*'store'"):
        chunks.r2("y", "p", by="stor")
    chunks.r2("y", "p", by="store")
    assert seen == [(["p", "store", "y"], True)] * 3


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


def test_a_lazy_frame_of_polars_is_told_how_to_stream(sales):
    lazy = pytest.importorskip("polars").from_pandas(sales).lazy()
    with pytest.raises(TypeError, match="collect_batches"):
        from_chunks(lazy)
    assert_same(from_chunks(lazy.collect_batches()).r2("y", "p"), sales.fit.r2("y", "p"))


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
