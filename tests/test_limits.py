"""Files past a limit are refused within a cap on memory and CPU time."""

import os
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import toy

HEADER = "input,answer"


def sheet_with(ending, old=b"</sheetData>"):
    def write(path):
        book = openpyxl.Workbook()
        book.active.append(HEADER.split(","))
        book.save("plain.xlsx")
        with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile(path, "w", 8, True, 1) as made:
            for name in plain.namelist():
                made.writestr(name, plain.read(name).replace(old, ending()))

    return write


def parquet(text, rows):
    def write(path):
        column = pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, rows), [text()])
        table = pyarrow.table({"input": column, "answer": pyarrow.repeat("x", rows)})
        pyarrow.parquet.write_table(table, path, store_schema=False)

    return write


def text(make):
    return lambda path: path.write_text(make())


FILES = {
    "rows.csv": (text(lambda: f"{HEADER}\n" + "q,x\n" * 5_000_000), "2,000,000 rows"),
    "rows.jsonl": (text(lambda: '{"input":1}\n' * 3_000_000), "2,000,000 rows"),
    "wide.csv": (
        text(lambda: ",".join([HEADER, *map(str, range(50_000))]) + "\nq,x" * 20_000),
        "2,000 columns",
    ),
    "deep.json": (text(lambda: '{"input":' + "[" * 900 + "]" * 900 + "}"), "100 levels"),
    "quotes.json": (text(lambda: '[{"input": "q"},]' + '"\\' * 200_000), "not valid JSON"),
    "long.csv": (text(lambda: f"{HEADER}\n" + "q " * 9_000_000 + ",x"), "16,000,000 characters"),
    "endless.csv": (lambda path: path.symlink_to("/dev/zero"), "512 MiB"),
    "merged.xlsx": (
        sheet_with(lambda: b'</sheetData><mergeCells><mergeCell ref="D1:XFD99999"/></mergeCells>'),
        "5,000,000 cells",
    ),
    "packed.xlsx": (sheet_with(lambda: b" " * (300 << 20)), "256 MiB"),
    "rows.parquet": (parquet(lambda: "q", 3_000_000), "2,000,000 rows"),
    "packed.parquet": (parquet(lambda: "word " * 100_000, 100_000), "512 MiB"),
    "dots.toml": (text(lambda: "a." * 20_000 + "a = 1"), "100 levels"),
    "lines.md": (text(lambda: "- x\n" * 900_000), "50,000 lines"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_quickly(name):
    toy.write_project()
    write, message = FILES[name]
    write(Path(name))
    flag = {".md": "--skill", ".toml": "--config"}.get(Path(name).suffix, "--tasks")
    line = toy.command("run", flag, name)
    env = os.environ | {"OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run(line, capture_output=True, text=True, env=env, preexec_fn=capped)
    assert (done.returncode, name in done.stderr, message in done.stderr) == (2, True, True)
    assert not Path(".skillratchet").exists()
