"""Parquet."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError, needs_extra, refuse_above
from skillratchet.core.files import MAX_BYTES, read_bytes
from skillratchet.tasks.formats.limits import MAX_CELLS, check_shape
from skillratchet.tasks.formats.rows import Row, make_row

_ROWS_A_BATCH = 256


def read(path: Path, known: set[str]) -> list[Row]:
    with needs_extra("parquet", "Reading a Parquet file"):
        import pyarrow
        import pyarrow.parquet
    data = pyarrow.BufferReader(read_bytes(path))
    try:
        table = _table(path, pyarrow.parquet.ParquetFile(data))
        for index, column in enumerate(table.schema):
            # As text, a float32 0.1 stays 0.1, and bytes that are text lose their b''.
            if column.type in (pyarrow.float32(), pyarrow.binary(), pyarrow.large_binary()):
                with suppress(pyarrow.ArrowInvalid):
                    table = table.set_column(index, column.name, table[index].cast("string"))
        records = table.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path}: not a Parquet file that can be read ({error}).") from error
    return [make_row(f"{path}, row {number}", each) for number, each in enumerate(records, 1)]


def _table(path: Path, file: Any) -> Any:
    """A small file can unpack to any size, so it is measured as it is read."""
    import pyarrow

    about, batches, size = file.metadata, [], 0
    check_shape(path, about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    values = sum(each.column(n).num_values for each in groups for n in range(about.num_columns))
    refuse_above(MAX_CELLS, values, "cells", path)
    for batch in file.iter_batches(_ROWS_A_BATCH):
        refuse_above(MAX_BYTES >> 20, (size := size + batch.nbytes) >> 20, "MiB unpacked", path)
        batches.append(batch)
    return pyarrow.Table.from_batches(batches, file.schema_arrow)
