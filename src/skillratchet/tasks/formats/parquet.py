"""Parquet."""

from contextlib import suppress
from pathlib import Path

from skillratchet.core.errors import UserError, needs_extra
from skillratchet.core.files import read_bytes
from skillratchet.tasks.formats.rows import Row, make_row


def read(path: Path, known: set[str]) -> list[Row]:
    with needs_extra("parquet", "Reading a Parquet file"):
        import pyarrow
        import pyarrow.parquet
    data = pyarrow.BufferReader(read_bytes(path))
    try:
        table = pyarrow.parquet.ParquetFile(data).read()
        for index, column in enumerate(table.schema):
            # As text, a float32 0.1 stays 0.1, and bytes that are text lose their b''.
            if column.type in (pyarrow.float32(), pyarrow.binary(), pyarrow.large_binary()):
                with suppress(pyarrow.ArrowInvalid):
                    table = table.set_column(index, column.name, table[index].cast("string"))
        records = table.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path}: not a Parquet file that can be read ({error}).") from error
    return [make_row(f"{path}, row {number}", each) for number, each in enumerate(records, 1)]
