"""Reads a table with pandas, and keeps one row in a hundred. "fixed" reads it in chunks."""
import sys
import tempfile

import numpy
import pandas
from probe import report_steady

ROWS = 1_000_000


def write_orders(file):
    file.write("customer,address,amount\n")
    for number in range(ROWS):
        file.write(f"customer-{number:012}@example.org,{number} Long Street; Some Town; Far Away,{number % 100}\n")
    file.flush()


def read_orders(path, **options):
    return pandas.read_csv(path, dtype={"customer": object, "address": object}, **options)


def make_weights():
    return numpy.ones(3_000_000)


with tempfile.NamedTemporaryFile("w") as table:
    write_orders(table)
    parts = read_orders(table.name, chunksize=20_000) if "fixed" in sys.argv else [read_orders(table.name)]
    large = pandas.concat(part[part.amount == 99] for part in parts)
    del parts
weights = make_weights()
report_steady()
