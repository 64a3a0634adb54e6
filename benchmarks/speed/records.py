"""What reading a record costs as it grows: a PDF of 30 and of 300 pages, and a large picture.

python -m benchmarks.speed.records
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.chart.readers.files import pdf, rows_at, text_at

# Each file is read in a new process, after a small one, so that imports do not count.
MEASURE = """
import re, sys, time
from pathlib import Path
from mdt.chart.readers import image_url, read_record

def read(path):
    data = Path(path).read_bytes()
    return image_url(path, data) or read_record(path, data)

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

read(sys.argv[1])
before, started = peak(), time.process_time()
read(sys.argv[2])
print(time.process_time() - started, peak() - before)
"""


def page(number):
    """About 2,700 characters: a note, and a ruled table of results."""
    line = f"Day {number}: seen on the ward round, comfortable, and the chest was clear throughout."
    note = "".join(text_at(50, 780 - 14 * n, line, 10) for n in range(28))
    rows = [
        ["Test", "Result", "Unit"],
        *([f"Test {n}", f"{n}.{number}", "mmol/L"] for n in range(15)),
    ]
    rules = [f"45 {362 - 16 * n} m 440 {362 - 16 * n} l S\n" for n in range(17)]
    rules += [f"{x} 106 m {x} 362 l S\n" for x in (45, 195, 315, 440)]
    return note + rows_at(rows, top=350) + "".join(rules)


def picture(side, kind):
    Image.new("RGB", (side, side), "grey").save(file := io.BytesIO(), kind)
    return file.getvalue()


def cost(small, large):
    """The least processor time of three runs, in seconds, and the megabytes that it added."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "small"), Path(folder, "large")]
        for file, data in zip(files, (small, large), strict=True):
            file.write_bytes(data)
        runs = [subprocess.check_output([sys.executable, "-c", MEASURE, *files]) for _ in range(3)]
    return min(tuple(map(float, run.split())) for run in runs)


def main():
    seconds = {}
    for pages in (30, 300):
        seconds[pages], megabytes = cost(pdf(page(0)), pdf(*map(page, range(pages))))
        print(f"A PDF of {pages} pages: {seconds[pages]:.2f} s, {megabytes:.0f} MB")
    print(f"300 pages take {seconds[300] / seconds[30]:.1f} times as long as 30")
    for kind in ("JPEG", "PNG"):
        taken, megabytes = cost(picture(10, kind), picture(8000, kind))
        share = megabytes / (8000 * 8000 * 4 / 2**20)
        print(f"64 megapixels, {kind}: {taken:.2f} s, {megabytes:.0f} MB, {share:.2f} whole copies")


if __name__ == "__main__":
    main()
