"""Puts the words of a page, from a PDF or from OCR, into lines, columns and tables.

Distances run right and down from the top left. Gaps are measured in the size of the letters.
"""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from mdt.chart.readers.document import STRUCK, Writer
from mdt.chart.readers.tables import BAR, are_list_titles, is_stack_of_values, write_table

_CELL_GAP = 0.85
_WIDE_GAP = 2
_JUSTIFIED_GAP = 1.5
_PARAGRAPH_GAP = 1.9
_TABLE_GAP = 3.5
_MAX_PHRASES = 12
"""Only so many gaps of a line are tried as the gap between two columns of text."""
_SNAP = 2.5
"""Ruled lines that come this close, in points, are taken to meet."""
_MAX_RULES = 1500
"""More lines than this in one direction are a drawing, not a table."""
_BULLET = re.compile(r"[•·▪◦‣–*-]|\(?\d{1,2}[.)]|\(?[a-z]\)")
_RUNS_ON = re.compile(r"[^\W\d]+[,;]? [a-z]+[,;.]?|[a-z]+\. [A-Z][a-z]*")
_BOX = re.compile(r"[☐☑☒]")


@dataclass(frozen=True, slots=True)
class Word:
    """Text at a place. One with `write` stands for a whole block, such as a table or a picture."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    write: Callable[[], None] | None = None


class Rule(NamedTuple):
    """A drawn line, level or upright: where it lies across its direction, and its two ends."""

    at: float
    start: float
    end: float


Line = list[Word]
Span = tuple[float, float]


def write_page(
    out: Writer, words: list[Word], level: Sequence[Rule] = (), upright: Sequence[Rule] = ()
) -> None:
    """Writes the words in reading order. The rules, if any, give the cells of ruled tables."""
    for across, down in _grids(_merged(level), _merged(upright)):
        words = _with_table(out, words, across, down)
    lines = _lines(words)
    starts = [[phrase.left for phrase in _phrases(line, [])[1:]] for line in lines]
    _write_lines(
        out,
        [
            _phrases(line, sorted(chain(*starts[max(n - 3, 0) : n + 4])) if starts[n] else [])
            for n, line in enumerate(lines)
        ],
    )


def _lines(words: list[Word]) -> list[Line]:
    lines: list[Line] = []
    anchor = None
    for word in sorted(words, key=lambda word: word.baseline):
        if anchor and word.baseline - anchor.baseline <= 0.5 * max(word.size, anchor.size):
            lines[-1].append(word)
            anchor = word if word.size > 1.2 * anchor.size else anchor
        else:
            lines.append([word])
            anchor = word
    return [sorted(line, key=lambda word: word.left) for line in lines]


def _phrases(line: Line, starts: list[float]) -> Line:
    """Joins the words that only a space parts, and a bullet or a label to what follows it.

    `starts` are where cells begin in the lines nearby, since a full cell may touch the next.
    """
    phrases = line[:1]
    for before, word in pairwise(line):
        last = phrases[-1]
        gap = (word.left - last.right) / max(before.size, word.size)
        is_bullet = gap < 4 and bool(_BULLET.fullmatch(last.text)) and word.text[:1].isalpha()
        is_box = gap < _WIDE_GAP and bool(_BOX.fullmatch(last.text))
        is_label = last.text.endswith(":") and not word.text.endswith(":") and len(line) == 2
        is_aligned = bisect(starts, word.left + 0.3) - bisect(starts, word.left - 0.3) > 1
        is_justified = gap < _JUSTIFIED_GAP and _RUNS_ON.fullmatch(f"{before.text} {word.text}")
        is_space = (gap < _CELL_GAP or is_justified) and not is_aligned
        if (is_space or is_bullet or is_box or is_label) and not (last.write or word.write):
            right = max(last.right, word.right)
            phrases[-1] = Word(
                _spaced(last.text, word.text), last.left, right, last.baseline, last.size
            )
        else:
            phrases.append(word)
    return phrases


def _spaced(before: str, after: str) -> str:
    """The two with a space between. Struck-out words in a row share one mark."""
    if (
        after.startswith(STRUCK)
        and before.endswith("]")
        and before.rfind(STRUCK) == before.rfind("[")
    ):
        return f"{before[:-1]} {after.removeprefix(STRUCK)}"
    return f"{before} {after}"


def _write_lines(out: Writer, lines: list[Line]) -> None:
    """Writes texts that stand side by side one after the other, and the rest from the top down."""
    done = 0
    for start, end, gutter in _side_by_side(lines):
        _write_column(out, lines[done:start])
        for side in _sides(lines[start:end], gutter):
            out.write()
            _write_lines(out, list(filter(None, side)))
        out.write()
        done = end
    _write_column(out, lines[done:])


def _write_column(out: Writer, lines: list[Line]) -> None:
    at = 0
    while at < len(lines):
        if at and _distance(lines[at - 1], lines[at]) > _PARAGRAPH_GAP:
            out.write()
        end, columns = _table_from(lines, at)
        if end - at > 1 and not _is_form(lines[at:end]):
            write_table(out, _unwrapped(_rows(lines[at:end], columns)))
        else:
            for line in lines[at:end]:
                _write_line(out, line)
        at = end


def _write_line(out: Writer, line: Line) -> None:
    text, before = "", None
    for word in line:
        if word.write:
            if text:
                out.write(text)
            word.write()
            text, before = "", None
            continue
        if before:
            is_wide = word.left - before.right > _WIDE_GAP * word.size
            text += BAR if is_wide and not before.text.endswith(":") else " "
        text, before = text + word.text, word
    if text:
        out.write(text)


def _is_form(lines: list[Line]) -> bool:
    return 2 * sum(line[0].text.endswith(":") for line in lines) >= len(lines)


def _distance(above: Line, below: Line) -> float:
    return (below[0].baseline - above[0].baseline) / max(above[0].size, below[0].size)


def _table_from(lines: list[Line], start: int) -> tuple[int, list[Span]]:
    """Where the lines that keep to the same columns end, and those columns."""
    if len(lines[start]) < 2 or any(word.write for word in lines[start]):
        return start + 1, []
    columns = _widened([], lines[start])
    end, headings = start + 1, 0
    for at in range(start + 1, len(lines)):
        line, distance = lines[at], _distance(lines[at - 1], lines[at])
        if distance > _TABLE_GAP or any(word.write for word in line):
            break
        if len(line) > 2 and line[0].left < columns[0][1] <= columns[1][0] < line[0].right:
            # A long name has run into the next cell, which is no reason to end the table.
            clipped = [replace(line[0], right=columns[0][1]), *line[1:]]
            if at - start > 1 and _fits(clipped, columns):
                line = lines[at] = clipped
        fits = _fits(line, columns)
        if len(line) > 1:
            if not fits or len(wider := _widened(columns, line)) < 2:
                break
            columns, end, headings = wider, at + 1, 0
        elif (
            fits and end == at and distance <= _PARAGRAPH_GAP and _is_rest_of_row(line[0], columns)
        ):
            end = at + 1
        elif (headings := headings + 1) > 2:  # A table may have headings between its rows.
            break
    return end, columns


def _is_rest_of_row(word: Word, columns: list[Span]) -> bool:
    return word.left > columns[0][1] or (word.text[:1].islower() and word.right < columns[1][0])


def _unwrapped(rows: list[list[str]]) -> list[list[str]]:
    """The rows, with each line that only carries on the cells above it joined to them."""
    whole = rows[:1]
    for row in rows[1:]:
        above = whole[-1]
        cells = [(cell, over) for cell, over in zip(row, above, strict=True) if cell]
        runs_on = all(over and cell[0].islower() and cell[:2].islower() for cell, over in cells)
        if runs_on and (
            not row[0] or (above[0][0].isupper() and len(cells) < sum(map(bool, above)))
        ):
            whole[-1] = [_spaced(*pair).strip() for pair in zip(above, row, strict=True)]
        else:
            whole.append(row)
    return whole


def _fits(line: Line, columns: list[Span]) -> bool:
    """Whether no phrase lies in two columns, and no two that are far apart lie in one."""
    under = [
        [n for n, (left, right) in enumerate(columns) if word.left < right and word.right > left]
        for word in line
    ]
    shared = any(
        first and first == second and after.left - before.right > 2 * _WIDE_GAP * after.size
        for (before, first), (after, second) in pairwise(zip(line, under, strict=True))
    )
    return not shared and all(len(found) < 2 for found in under) and sum(map(bool, under)) > 0


def _widened(columns: list[Span], line: Line) -> list[Span]:
    merged: list[Span] = []
    for left, right in sorted([*columns, *((word.left, word.right) for word in line)]):
        if merged and left < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(right, merged[-1][1]))
        else:
            merged.append((left, right))
    return merged


def _side_by_side(lines: list[Line]) -> Iterator[tuple[int, int, float]]:
    """Each run of lines that holds two texts and not a table's rows, and where the two part."""
    tried: list[tuple[int, Span]] = []
    done = 0
    for at, line in enumerate(lines):
        tried = [(end, gap) for end, gap in tried if end > at]
        for before, after in pairwise(line[:_MAX_PHRASES] if at >= done else []):
            is_titled = are_list_titles([word.text for word in line])
            if not is_titled and any(
                before.right <= x0 and x1 <= after.left for _, (x0, x1) in tried
            ):
                continue
            below, gap = _clear(lines, range(at, len(lines)), (before.right, after.left))
            if is_titled:
                start, end = at, _end_of_lists(lines, at, at + below)
            else:
                above, gap = _clear(lines, range(at, done - 1, -1), gap)
                start, end = at + 1 - above, at + below
            tried.append((end, gap))
            if end - start > 1 and (is_titled or _are_two_texts(lines[start:end], gap[0])):
                yield start, end, gap[0]
                done = end
                break


def _clear(lines: list[Line], indices: range, gap: Span) -> tuple[int, Span]:
    """Through how many of these lines a gap stays open, and how much of it does."""
    for count, at in enumerate(indices):
        left, right = gap
        for word in lines[at]:
            if word.left < right and word.right > left:
                if word.left - left > right - word.right:
                    right = word.left
                else:
                    left = word.right
        is_apart = count and abs(_distance(lines[at - indices.step], lines[at])) > _TABLE_GAP
        if count and (is_apart or right - left < _CELL_GAP * lines[at][0].size):
            return count, gap
        gap = (left, right)
    return len(indices), gap


def _end_of_lists(lines: list[Line], titles: int, limit: int) -> int:
    for at in range(titles + 2, limit):
        usual = max(1.3 * _distance(lines[titles], lines[titles + 1]), _PARAGRAPH_GAP)
        is_field = lines[at][0].text.endswith(":") and len(lines[at]) > len(lines[titles])
        if is_field or _distance(lines[at - 1], lines[at]) > usual:
            return at
    return limit


def _sides(lines: list[Line], gutter: float) -> tuple[list[Line], list[Line]]:
    return (
        [[word for word in line if word.left < gutter] for line in lines],
        [[word for word in line if word.left >= gutter] for line in lines],
    )


def _are_two_texts(lines: list[Line], gutter: float) -> bool:
    left, right = _sides(lines, gutter)
    texts = [[_main_text(line) for line in side if line] for side in (left, right)]
    shorter = min(map(len, texts))
    level = sum(bool(a and b) for a, b in zip(left, right, strict=True))
    is_out_of_step = shorter > 3 and level < 0.3 * shorter
    return shorter > 1 and (
        is_out_of_step or all(map(_is_prose, texts)) or all(map(_is_list, texts))
    )


def _main_text(line: Line) -> str:
    """The whole line, or its longest phrase if it is in cells."""
    if any(b.left - a.right > _WIDE_GAP * a.size for a, b in pairwise(line)):
        return max((word.text for word in line), key=len)
    return " ".join(word.text for word in line)


def _is_prose(texts: list[str]) -> bool:
    running_on = sum(text[:1].islower() for text in texts)
    words = median(len(text.split()) for text in texts)
    return len(texts) > 1 and words >= 4 and running_on >= 0.3 * len(texts)


def _is_list(texts: list[str]) -> bool:
    bullets = sum(" " in text and bool(_BULLET.fullmatch(text.partition(" ")[0])) for text in texts)
    return bullets > 1 and 2 * bullets >= len(texts)


def _rows(lines: list[Line], columns: list[Span]) -> list[list[str]]:
    body = reduce(_widened, (line for line in lines[1:] if len(line) > 1), list[Span]())
    if len(body) == len(lines[0]) < len(columns):
        # There is a heading for each column, though not every one is above its column.
        return [[word.text for word in lines[0]], *_cells(lines[1:], body)]
    rows = _cells(lines, columns)
    # Numbers set to the right may not lie under a heading that is set to the left.
    for column in reversed(range(1, len(columns))):
        heads = [bool(rows[0][c]) for c in (column - 1, column)]
        bodies = [any(row[c] for row in rows[1:]) for c in (column - 1, column)]
        if heads == [True, False] and bodies == [False, True]:
            for row in rows:
                row[column - 1] += row.pop(column)
    return rows


def _cells(lines: list[Line], columns: list[Span]) -> list[list[str]]:
    starts = [left for left, _ in columns]
    rows = [[""] * len(columns) for _ in lines]
    for row, line in zip(rows, lines, strict=True):
        for word in line:
            column = max(bisect(starts, word.left + word.size / 2) - 1, 0)
            row[column] = f"{row[column]} {word.text}".strip()
    return rows


def _merged(rules: Sequence[Rule]) -> list[Rule]:
    """The rules in order, with pieces that continue each other joined."""
    tracks: list[list[Rule]] = []
    for rule in sorted(rules):
        if tracks and rule.at - tracks[-1][0].at <= _SNAP:
            tracks[-1].append(rule)
        else:
            tracks.append([rule])
    merged: list[Rule] = []
    for track in tracks:
        at = track[0].at
        for _, start, end in sorted(track, key=lambda rule: rule.start):
            if merged and merged[-1].at == at and start <= merged[-1].end + _SNAP:
                merged[-1] = Rule(at, merged[-1].start, max(end, merged[-1].end))
            else:
                merged.append(Rule(at, start, end))
    return merged if len(merged) <= _MAX_RULES else []


def _grids(level: list[Rule], upright: list[Rule]) -> list[tuple[list[Rule], list[Rule]]]:
    """Each set of rules that cross one another, the smallest first."""
    group = {rule: {rule} for rule in level}
    downs: dict[Rule, list[Rule]] = defaultdict(list)
    heights = [rule.at for rule in level]
    for down in upright:
        near = level[bisect_left(heights, down.start - _SNAP) : bisect(heights, down.end + _SNAP)]
        if crossed := [r for r in near if r.start - _SNAP <= down.at <= r.end + _SNAP]:
            downs[crossed[0]].append(down)
            together = group[crossed[0]]
            for rule in crossed:
                if rule not in together:
                    together |= group[rule]
                    group |= dict.fromkeys(group[rule], together)
    grids = [
        (sorted(across), sorted(down for rule in across for down in downs[rule]))
        for across in {id(rules): rules for rules in group.values() if len(rules) > 1}.values()
    ]
    return sorted(grids, key=lambda grid: grid[0][-1].at - grid[0][0].at)


def _with_table(out: Writer, words: list[Word], across: list[Rule], down: list[Rule]) -> list[Word]:
    """The words, with one block in place of those inside the grid if that is a table."""
    left, right = min(rule.start for rule in across), max(rule.end for rule in across)
    xs = sorted({left, *(r.at for r in down if left + _SNAP < r.at < right - _SNAP)})
    ys = sorted({rule.at for rule in across})
    if len(xs) < 2 or len(xs) * len(ys) > 20_000:
        return words
    cells: dict[tuple[int, int], list[Word]] = defaultdict(list)
    outside = []
    for word in words:
        x, y = (word.left + word.right) / 2, word.baseline - word.size / 3
        if not (left < x < right and ys[0] < y < ys[-1]):
            outside.append(word)
        elif word.write:
            return words
        else:
            row = bisect(ys, _rule_before(across, y, x, ys[0])) - 1
            cells[row, max(bisect(xs, _rule_before(down, x, y, left)) - 1, 0)].append(word)
    texts = {place: list(_cell_lines(inside)) for place, inside in cells.items()}
    # With rules between columns but not between rows, the lines of text are the rows.
    is_titled = are_list_titles([lines[0] for (row, _), lines in texts.items() if row == 0])
    holds_rows = any(_holds_rows(lines, len(ys) - 1) for lines in texts.values())
    if not is_titled and (holds_rows or not texts or len(ys) < 3):
        return words
    between = "\n" if is_titled else " "
    rows = [
        [between.join(texts.get((r, c), [])) for c in range(len(xs))] for r in range(len(ys) - 1)
    ]
    for column, x in enumerate(xs):
        for row in range(1, len(rows)):
            is_merged = _rule_before(across, ys[row] + 0.1, x + 2 * _SNAP, ys[0]) < ys[row]
            if is_merged and not rows[row][column] and any(rows[row]):
                rows[row][column] = rows[row - 1][column]
    size = next(iter(cells.values()))[0].size

    def write() -> None:
        write_table(out, rows)
        out.write()

    return [*outside, Word("", left, right, ys[0] + size, size, write)]


def _rule_before(rules: list[Rule], at: float, along: float, otherwise: float) -> float:
    """Where the nearest rule above, or to the left of, a point lies."""
    nearest_first = reversed(rules[: bisect(rules, (at,))])
    return next((r.at for r in nearest_first if r.start <= along <= r.end), otherwise)


def _cell_lines(words: list[Word]) -> Iterator[str]:
    return (reduce(_spaced, (word.text for word in line)) for line in _lines(words))


def _holds_rows(lines: list[str], ruled_rows: int) -> bool:
    if ruled_rows <= 2:
        return len(lines) > 3 or is_stack_of_values("\n".join(lines))
    return len(lines) > 2 and is_stack_of_values("\n".join(lines))
