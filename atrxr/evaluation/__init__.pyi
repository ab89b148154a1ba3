from .slices import worst_slices as worst_slices
from .summarizing import summarize as summarize
from .table_text import as_text as as_text
from .tables import table as table
