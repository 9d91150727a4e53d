"""Stated limits, set well above real use, past which input is refused at once."""

MAX_CLASSES = 1_000
MAX_NUMBER = 1e150  # its square must stay finite
MAX_MODEL_BYTES = 200_000_000
MAX_COLUMNS = 100_000
MAX_LEVELS = 1_000_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 16_000_000
MAX_SHEET_CELLS = 100_000_000
# A sheet that spans more than a small one must be filled in proportion.
SMALL_SHEET_CELLS = 2_000_000
MAX_SPAN_PER_FILLED_CELL = 50
MAX_ORDERED_LEVELS = 100  # of an ordered outcome
MAX_AMOUNT = 1e30  # of a number, count, time or exposure in the outcome
